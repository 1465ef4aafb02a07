package crashlab;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * Polls a job's resident memory. Above half of `memory_limit` it reports the running layer, since an OOM kill leaves
 * no stack trace. With `collect_near_limit` it also forces garbage collections above that threshold: off-heap buffers
 * are freed only by a collection, so a valid program could otherwise be killed because of unreachable buffers.
 */
final class MemoryMonitor extends Thread {
    private static final long POLL_INTERVAL_MILLISECONDS = 10;
    private static final int POLLS_PER_PERIODIC_COLLECTION = 25;
    private static final long DEALLOCATION_POLL_MILLISECONDS = 5;
    private static final int MIN_STABLE_POLLS = 3;
    private static final int PAGE_BYTES = 4096;

    private final Thread jobThread = Thread.currentThread();
    private final long memoryLimit;
    private final boolean collectsNearLimit;
    private final boolean collectsPeriodically;

    private MemoryMonitor(Json job) {
        super("crashlab-memory");
        memoryLimit = job.get("memory_limit").asLong();
        collectsNearLimit = job.get("collect_near_limit").isTrue();
        collectsPeriodically = job.get("collect_garbage").isTrue();
    }

    /** Starts a monitor for `job`, which runs on the calling thread. Interrupting the monitor stops it. */
    static MemoryMonitor startForJob(Json job) {
        MemoryMonitor monitor = new MemoryMonitor(job);
        monitor.setDaemon(true);
        monitor.start();
        return monitor;
    }

    /** Returns the process's resident size, or 0 if it cannot be read. */
    static long getResidentBytes() {
        if (Runner.IS_UNDER_WINE) {
            return WineSupport.getResidentBytes();
        }
        try (RandomAccessFile counters = new RandomAccessFile("/proc/self/statm", "r")) {
            byte[] line = new byte[128];
            return Long.parseLong(new String(line, 0, counters.read(line)).split(" ")[1]) * PAGE_BYTES;
        } catch (IOException error) {
            return 0;
        }
    }

    /** Collects garbage, and waits until the resident size stops falling: other threads free off-heap buffers. */
    static void collectGarbage() {
        System.gc();
        long minResidentBytes = getResidentBytes();
        for (int stablePolls = 0; stablePolls < MIN_STABLE_POLLS; ) {
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(DEALLOCATION_POLL_MILLISECONDS));
            long residentBytes = getResidentBytes();
            stablePolls = residentBytes < minResidentBytes ? 0 : stablePolls + 1;
            minResidentBytes = Math.min(minResidentBytes, residentBytes);
        }
    }

    @Override
    public void run() {
        try {
            pollMemory();
        } catch (InterruptedException | OutOfMemoryError ignored) {
            // The job has ended, or its own threads will report the exhausted heap.
        }
    }

    private void pollMemory() throws InterruptedException {
        String reportedLocation = "";
        // The lowest resident size since the last collection.
        long baselineBytes = 0;
        for (long pollCount = 1; ; pollCount++) {
            Thread.sleep(POLL_INTERVAL_MILLISECONDS);
            long residentBytes = getResidentBytes();
            boolean isNearLimit = residentBytes > memoryLimit / 2;
            String location = isNearLimit ? Runner.plugin.findLocation(jobThread.getStackTrace()) : "";
            if (!location.equals(reportedLocation)) {
                Events.emitLocation(reportedLocation = location);
            }
            baselineBytes = Math.min(baselineBytes, residentBytes);
            if (collectsNearLimit && isNearLimit && residentBytes - baselineBytes > memoryLimit / 16
                    || collectsPeriodically && pollCount % POLLS_PER_PERIODIC_COLLECTION == 0) {
                System.gc();
                baselineBytes = residentBytes;
            }
        }
    }
}
