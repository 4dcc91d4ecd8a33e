package weka.classifiers.clcentroid;

import java.util.Deque;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * The Python processes, shared by all classifiers so that a fold costs no start. There is one for
 * each thread that needs one at the same moment, up to the number of cores.
 */
final class ProcessPool {
    /** Some requests, all to the same process. */
    interface Conversation<T> {
        T with(PythonProcess python) throws Exception;
    }

    private static final ExecutorService THREADS =
            Executors.newFixedThreadPool(Runtime.getRuntime().availableProcessors(), PythonProcess::daemon);
    private static final Set<PythonProcess> ALL = ConcurrentHashMap.newKeySet();
    private static final Deque<PythonProcess> IDLE = new ConcurrentLinkedDeque<>();

    static {
        // If Java is killed and this never runs, Python ends on finding its input closed.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> ALL.forEach(ProcessPool::discard)));
    }

    private ProcessPool() {}

    /**
     * The Explorer's Stop button interrupts its thread and then stops it at any point, even in a
     * finally block. So the processes are handled only by threads of our own.
     */
    static <T> T converse(Conversation<T> conversation) throws Exception {
        Thread client = Thread.currentThread();
        Future<T> result = THREADS.submit(() -> hold(conversation, client));
        try {
            return result.get();
        } catch (ExecutionException error) {
            throw error.getCause() instanceof Exception ? (Exception) error.getCause() : error;
        } finally {
            result.cancel(true);
        }
    }

    /** A process that fails or is interrupted is ended, which also stops its training. */
    private static <T> T hold(Conversation<T> conversation, Thread client) throws Exception {
        PythonProcess python = take();
        try {
            python.serve(client);
            T result = conversation.with(python);
            IDLE.push(python);
            return result;
        } catch (Exception | Error failure) {
            discard(python);
            throw failure;
        }
    }

    private static PythonProcess take() throws Exception {
        for (PythonProcess python; (python = IDLE.poll()) != null; ) {
            if (python.isAlive()) {
                return python;
            }
            discard(python);
        }
        PythonProcess python = new PythonProcess();
        ALL.add(python);
        return python;
    }

    private static void discard(PythonProcess python) {
        ALL.remove(python);
        python.close();
    }
}
