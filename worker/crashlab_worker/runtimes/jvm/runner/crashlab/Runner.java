package crashlab;

import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** Executes jobs from standard input. A cold runner executes one job, and a warm runner any number in sequence. */
public final class Runner {
    private static final String WARM_MODE = System.getenv("CRASHLAB_WARM");
    static final boolean IS_WARM = WARM_MODE != null;
    static final boolean IS_UNDER_WINE = File.separatorChar == '\\';

    static FrameworkPlugin plugin = new FrameworkPlugin() {};

    /** The arguments are the workload to warm up for, `script` or `model`, and optionally a FrameworkPlugin class. */
    public static void main(String[] arguments) throws Exception {
        BufferedReader jobReader = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.setIn(new ByteArrayInputStream(new byte[0]));
        if (arguments.length > 1) {
            plugin = (FrameworkPlugin) createInstance(arguments[1]);
        }
        plugin.initialize();
        if (IS_UNDER_WINE) {
            WineSupport.installHooks();
        }
        if (!IS_WARM) {
            int exitCode = runJob(Json.parse(jobReader.readLine()));
            // After a pass the JVM shuts down normally, as it would for the user's program.
            if (exitCode != 0) {
                System.exit(exitCode);
            }
            return;
        }
        runWarmup(arguments[0].equals("script"));
        Events.emitReady();
        boolean isFirstJob = true;
        for (String line; (line = jobReader.readLine()) != null; isFirstJob = false) {
            // A reset may take a full garbage collection, so it is deferred: most runners get only one job.
            if (!isFirstJob) {
                plugin.resetState();
            }
            Events.emitExitStatus(runJob(Json.parse(line)));
        }
    }

    /** Runs `job` and returns its exit code: 0 if it passed, and 1 if it threw. */
    static int runJob(Json job) {
        MemoryMonitor monitor = MemoryMonitor.startForJob(job);
        try {
            plugin.prepareJob(job);
            ((Task) createInstance(job.get("task_class").asText())).run(job);
            return 0;
        } catch (Throwable error) {
            reportError(Thread.currentThread(), error);
            return 1;
        } finally {
            monitor.interrupt();
        }
    }

    /** Reports `error` and halts the JVM, since the other threads could otherwise block indefinitely. */
    static synchronized void haltWithError(Thread thread, Throwable error) {
        try {
            reportError(thread, error);
        } finally {
            Runtime.getRuntime().halt(1);
        }
    }

    private static void runWarmup(boolean isForScripts) throws IOException {
        if (!WARM_MODE.equals("pooled")) {
            // A run is waiting, and its first job loads fewer classes than the warm-up would.
            plugin.resetState();
            return;
        }
        try (Warmup warmup = new Warmup(isForScripts)) {
            plugin.warmUp(warmup);
            plugin.resetState();
            System.gc();
        }
    }

    private static Object createInstance(String className) throws ReflectiveOperationException {
        return Class.forName(className).getConstructor().newInstance();
    }

    /** Prints `error` as the JVM would. For a rejected case it prints the cause, which may be the reported error. */
    private static void reportError(Thread thread, Throwable error) {
        boolean isRejection = error instanceof InvalidCaseException;
        Throwable printedError = isRejection ? error.getCause() : error;
        // A warm-up job can fail on a defective release, and its stack trace would be attributed to the case.
        if (printedError != null && !Events.isMuted) {
            System.err.print("Exception in thread \"" + thread.getName() + "\" ");
            printedError.printStackTrace();
        }
        if (isRejection) {
            Events.emitRejection(error.getMessage());
        }
    }
}
