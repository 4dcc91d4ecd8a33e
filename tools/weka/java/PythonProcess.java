package weka.classifiers.clcentroid;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import weka.core.WekaException;

/**
 * One Python process, for one thread at a time. Reading a pipe can be neither interrupted nor
 * timed out, so another thread does that, and the caller only waits for it.
 */
final class PythonProcess {
    private static final long PATIENCE_MILLISECONDS = 1000;

    private final String python;
    private final Process process;
    private final Wire wire;
    private final Thread relay = daemon(this::relayErrorOutput);
    private final ExecutorService talker = Executors.newSingleThreadExecutor(PythonProcess::daemon);
    private volatile String lastWords = "";
    private boolean greeted;
    private Thread client;

    PythonProcess() throws WekaException, IOException {
        python = Interpreter.path();
        try {
            // -P: a folder named clcentroid in Weka's working directory must not be imported.
            process = new ProcessBuilder(python, "-P", "-m", "clcentroid.weka_bridge").start();
        } catch (IOException error) {
            Throwable cause = error.getCause() == null ? error : error.getCause();
            throw cannotStart(cause.getMessage());
        }
        wire = new Wire(process);
        relay.start();
    }

    /** Work is given up if this thread, which wants the result, is gone. */
    void serve(Thread client) {
        this.client = client;
    }

    /** After an exception, the process must be closed. */
    Wire.Reply exchange(Wire.Request request) throws WekaException, InterruptedException {
        if (!greeted) {
            checkVersion(await(wire::readGreeting));
            greeted = true;
        }
        return await(() -> wire.exchange(request));
    }

    boolean isAlive() {
        return process.isAlive();
    }

    void close() {
        process.destroyForcibly();
        talker.shutdown();
    }

    private void checkVersion(String version) throws WekaException {
        if (!version.equals(Wire.VERSION)) {
            throw new WekaException(
                    "This Weka package speaks protocol " + Wire.VERSION + ", but the clcentroid in "
                            + python + " speaks " + version + ". Build the package again from that"
                            + " version's clone (python -m tools.weka), and install it.");
        }
    }

    /** Only the start has a time limit: a fit may rightly take hours. */
    private <T> T await(Callable<T> talk) throws WekaException, InterruptedException {
        Future<T> result = talker.submit(talk);
        long start = System.nanoTime();
        while (true) {
            boolean wasAlive = process.isAlive();
            try {
                return result.get(PATIENCE_MILLISECONDS, MILLISECONDS);
            } catch (ExecutionException error) {
                if (error.getCause() instanceof IOException) {
                    throw ended();
                }
                throw new WekaException("Cannot talk to Python: " + error.getCause(), error.getCause());
            } catch (TimeoutException stillWaiting) {
                if (!wasAlive) { // and something that it started holds the pipe open
                    throw ended();
                }
                if (!client.isAlive()) {
                    throw new InterruptedException();
                }
                long limit = Interpreter.startSeconds();
                if (!greeted && System.nanoTime() - start > SECONDS.toNanos(limit)) {
                    throw cannotStart("no answer in " + limit + " s");
                }
            }
        }
    }

    private WekaException ended() throws InterruptedException {
        boolean exited = process.waitFor(PATIENCE_MILLISECONDS, MILLISECONDS);
        relay.join(PATIENCE_MILLISECONDS);
        String how = exited ? "exit status " + process.exitValue() : "it closed its pipe";
        if (!greeted) {
            return cannotStart(lastWords.isEmpty() ? how : lastWords);
        }
        return new WekaException(
                "The Python process of clcentroid died (" + how + "), perhaps for lack of memory or"
                        + " by a fault in the OpenCL driver."
                        + (lastWords.isEmpty() ? "" : "\nIts last output: " + lastWords));
    }

    private WekaException cannotStart(String cause) {
        return new WekaException(
                "Cannot start clcentroid with " + python + ": " + cause + "\n" + Interpreter.ADVICE);
    }

    /** Through System.err, which Weka's log window shows. Left unread, the pipe would fill. */
    private void relayErrorOutput() {
        try (BufferedReader lines =
                new BufferedReader(new InputStreamReader(process.getErrorStream(), StandardCharsets.UTF_8))) {
            for (String line; (line = lines.readLine()) != null; ) {
                System.err.println(line);
                if (!line.trim().isEmpty()) {
                    lastWords = line;
                }
            }
        } catch (IOException closed) {
            // The process was closed, so there is no more to relay.
        }
    }

    static Thread daemon(Runnable work) {
        Thread thread = new Thread(work, "clcentroid");
        thread.setDaemon(true);
        return thread;
    }
}
