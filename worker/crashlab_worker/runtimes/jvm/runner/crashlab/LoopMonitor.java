package crashlab;

import java.util.HashMap;
import java.util.Map;

/** Reports memory usage from the instrumented loops of a script, in a leak detection trial. */
public final class LoopMonitor {
    private static final Map<Integer, LoopMonitor> MONITORS_BY_LINE = new HashMap<>();

    private long iterationCount;
    private long nextEventIteration;

    /** Called at the start of each iteration of the loop on `line`. */
    public static synchronized void recordIteration(int line) {
        LoopMonitor monitor = MONITORS_BY_LINE.get(line);
        if (monitor == null) {
            MONITORS_BY_LINE.put(line, monitor = new LoopMonitor());
        }
        long finishedCount = monitor.iterationCount++;
        if (finishedCount >= monitor.nextEventIteration) {
            // The interval between events grows geometrically, since the loop's length is unknown.
            monitor.nextEventIteration = finishedCount + 1 + finishedCount / 8;
            MemoryMonitor.collectGarbage();
            Events.emitLoop(line, finishedCount, MemoryMonitor.getResidentBytes());
        }
    }
}
