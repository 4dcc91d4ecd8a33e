"""lint-imports finds circles among siblings. This also finds those through an `__init__.py`."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_itself_by_any_way():
    graph = grimp.build_graph("clcentroid", "tools", cache_dir=None)  # late imports count too
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # its error names the circle
    assert order.index("clcentroid.errors") < order.index("tools.weka.classes")
