package crashlab;

import java.util.Collection;
import java.util.Iterator;
import java.util.Queue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/** Reports the failures of a script's futures and child processes, even if the script never reads their results. */
public final class FutureMonitor {
    private static final long POLL_INTERVAL_MILLISECONDS = 100;
    private static final int MAX_BLOCKED_POLLS = 30;
    // For a process that a signal terminated, Process.exitValue() is this plus the signal number.
    private static final int SIGNAL_EXIT_OFFSET = 128;
    // Indexed by signal number.
    private static final String[] FAULT_SIGNALS = {
        null, null, null, null, "SIGILL", null, "SIGABRT", "SIGBUS", "SIGFPE", null, null, "SIGSEGV",
    };
    private static final Queue<Object> PENDING_TASKS = new ConcurrentLinkedQueue<>();

    private static volatile Thread poller;
    private static volatile boolean hasFailure;

    /** Monitors `value` if it is a future, a process or a collection of them. Returns `value`. */
    public static <T> T trackResult(T value) {
        if (value instanceof Collection) {
            for (Object element : (Collection<?>) value) {
                trackResult(element);
            }
        } else if (value instanceof Future || value instanceof Process) {
            PENDING_TASKS.add(value);
            if (poller == null) {
                startPoller();
            }
        }
        return value;
    }

    static synchronized void resetState() {
        PENDING_TASKS.clear();
        hasFailure = false;
        poller = null;
    }

    static synchronized void pollTasks() {
        for (Iterator<Object> tasks = PENDING_TASKS.iterator(); tasks.hasNext(); ) {
            Object task = tasks.next();
            if (task instanceof Future ? checkFuture((Future<?>) task) : checkProcess((Process) task)) {
                tasks.remove();
            }
        }
    }

    /** Records the exception of `future`, if it failed. Returns whether it has completed. */
    private static boolean checkFuture(Future<?> future) {
        if (!future.isDone()) {
            return false;
        }
        try {
            future.get();
        } catch (ExecutionException error) {
            hasFailure = true;
            Probes.recordError("future", error.getCause() == null ? error : error.getCause(), null);
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
            return false;
        } catch (CancellationException ignored) {
            // Cancellation by the script is not a failure.
        }
        return true;
    }

    /** Emits an event if `process` crashed. Returns whether it has exited. */
    private static boolean checkProcess(Process process) {
        if (process.isAlive()) {
            return false;
        }
        int signal = process.exitValue() - SIGNAL_EXIT_OFFSET;
        if (Runner.IS_UNDER_WINE && process.exitValue() < 0) {
            Events.emitChildFault(String.format("0x%08X", process.exitValue()));
        } else if (signal > 0 && signal < FAULT_SIGNALS.length && FAULT_SIGNALS[signal] != null) {
            Events.emitChildFault(FAULT_SIGNALS[signal]);
        }
        return true;
    }

    private static synchronized void startPoller() {
        if (poller != null) {
            return;
        }
        poller = new Thread("crashlab-futures") {
            @Override
            public void run() {
                try {
                    pollUntilReset();
                } catch (InterruptedException ignored) {
                    // Probes.reportCoverage polls once more when the script ends.
                }
            }
        };
        poller.setDaemon(true);
        poller.start();
    }

    /** Polls the tasks, and halts the JVM if the script stays blocked for MAX_BLOCKED_POLLS after a failure. */
    private static void pollUntilReset() throws InterruptedException {
        for (int blockedPolls = 0; poller == Thread.currentThread(); Thread.sleep(POLL_INTERVAL_MILLISECONDS)) {
            pollTasks();
            blockedPolls = hasFailure && PENDING_TASKS.isEmpty() && isScriptBlocked() ? blockedPolls + 1 : 0;
            if (blockedPolls > MAX_BLOCKED_POLLS) {
                Probes.reportCoverage();
                Events.emitBlocked();
                Runtime.getRuntime().halt(1);
            }
        }
    }

    /** Returns whether every non-daemon thread and every pool thread is waiting without a timeout. */
    private static boolean isScriptBlocked() {
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            boolean isWorker = !thread.isDaemon() || thread.getName().matches("(?:ForkJoin|pool-|Thread-).*");
            if (isWorker && thread.getState() != Thread.State.WAITING) {
                return false;
            }
        }
        return true;
    }
}
