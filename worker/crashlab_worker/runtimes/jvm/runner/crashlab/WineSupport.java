package crashlab;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.Map;

/** Replacements for the Linux facilities that a Windows JVM lacks: SIGQUIT and /proc. */
final class WineSupport {
    /** Schedules a thread dump for CRASHLAB_DEADLINE, and an `exiting` event for the JVM's shutdown. */
    static void installHooks() {
        Thread deadlineThread = new Thread(WineSupport::dumpThreadsAtDeadline, "crashlab-deadline");
        deadlineThread.setDaemon(true);
        deadlineThread.start();
        Runtime.getRuntime().addShutdownHook(new Thread(Events::emitExiting));
    }

    /** Returns the process's resident private memory, which Wine reports as its commit charge. */
    static long getResidentBytes() {
        return ((OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getCommittedVirtualMemorySize();
    }

    private static void dumpThreadsAtDeadline() {
        long deadlineMilliseconds = (long) (1000 * Double.parseDouble(System.getenv("CRASHLAB_DEADLINE")));
        try {
            Thread.sleep(Math.max(0, deadlineMilliseconds - System.currentTimeMillis()));
        } catch (InterruptedException interruption) {
            return;
        }
        StringBuilder dump = new StringBuilder("Full thread dump:\n");
        for (Map.Entry<Thread, StackTraceElement[]> entry : Thread.getAllStackTraces().entrySet()) {
            Thread thread = entry.getKey();
            String daemonLabel = thread.isDaemon() ? "daemon " : "";
            dump.append("\n\"" + thread.getName() + "\" " + daemonLabel + thread.getState() + "\n");
            for (StackTraceElement frame : entry.getValue()) {
                dump.append("\tat " + frame + "\n");
            }
        }
        System.err.print(dump);
    }
}
