import sys

from clcentroid.weka_bridge import process, protocol


def main() -> None:
    if sys.stdin.isatty():
        sys.exit("This process is for Weka to start; see docs/how-to/weka-package.md.")
    from_weka, to_weka = process.take_pipes()
    process.take_children_along()
    requests = process.listen(from_weka)
    process.send_notices_to_stderr()

    # Only now: an import may print, and Weka may end during it.
    from clcentroid.weka_bridge.service import Service

    service = Service()
    protocol.greet(to_weka)
    while True:
        protocol.write_message(to_weka, service.answer(requests.get()))


if __name__ == "__main__":
    main()
