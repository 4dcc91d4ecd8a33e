package weka.classifiers.clcentroid;

import java.util.Deque;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Semaphore;

/**
 * The Python processes, shared by all classifiers so that a fold costs no start. There is one for
 * each thread that needs one at the same moment, up to the number of cores.
 */
final class ProcessPool {
    /** Some requests, all to the same process. */
    interface Conversation<T> {
        T with(PythonProcess python) throws Exception;
    }

    private static final Semaphore SLOTS = new Semaphore(Runtime.getRuntime().availableProcessors(), true);
    private static final Set<PythonProcess> ALL = ConcurrentHashMap.newKeySet();
    private static final Deque<PythonProcess> IDLE = new ConcurrentLinkedDeque<>();

    static {
        // If Java is killed and this never runs, Python ends on finding its input closed.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> ALL.forEach(ProcessPool::discard)));
    }

    private ProcessPool() {}

    /** A process that fails or is interrupted is ended, which also stops its training. */
    static <T> T converse(Conversation<T> conversation) throws Exception {
        SLOTS.acquire();
        PythonProcess busy = null;
        try {
            busy = take();
            T result = conversation.with(busy);
            IDLE.push(busy);
            busy = null;
            return result;
        } finally {
            if (busy != null) {
                discard(busy);
            }
            SLOTS.release();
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
