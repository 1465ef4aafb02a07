package crashlab;

import java.io.File;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.HashSet;
import java.util.Set;

/** Compiles a script and runs its `main` as `java` would, except that an uncaught exception in any thread is fatal. */
public final class ScriptTask implements Task {
    @Override
    public void run(Json job) throws Throwable {
        Events.emitPhase("load");
        File classesDirectory = new File(job.get("classes_directory").asText());
        if (!classesDirectory.exists()) {
            ScriptCompiler.compileSource(new File(job.get("probed_source").asText()), classesDirectory);
        }
        // The working directory is on the class path too, for files that the script reads as resources.
        URL[] classPath = {classesDirectory.toURI().toURL(), new File("").getAbsoluteFile().toURI().toURL()};
        ClassLoader loader = new URLClassLoader(classPath, ScriptTask.class.getClassLoader());
        Thread.currentThread().setContextClassLoader(loader);
        if (Runner.IS_WARM) {
            Runner.plugin.registerClassLoader(loader);
        }
        Class<?> mainClass = Class.forName(job.get("main_class").asText(), false, loader);
        Method mainMethod = mainClass.getDeclaredMethod("main", String[].class);
        mainMethod.setAccessible(true);
        Probes.resetFlags((int) job.get("statement_count").asLong());
        try {
            // Method.invoke would add reflection frames to each of the script's stack traces.
            callMain(MethodHandles.lookup().unreflect(mainMethod));
        } finally {
            Probes.reportCoverage();
            FutureMonitor.resetState();
        }
    }

    /** Calls `mainMethod`, and waits for the non-daemon threads that it started. */
    private static void callMain(MethodHandle mainMethod) throws Throwable {
        Set<Thread> runnerThreads = findNonDaemonThreads(new HashSet<>());
        Thread.setDefaultUncaughtExceptionHandler(new Thread.UncaughtExceptionHandler() {
            @Override
            public void uncaughtException(Thread thread, Throwable error) {
                Probes.recordError("thread", error, null);
                Probes.reportCoverage();
                Runner.haltWithError(thread, error);
            }
        });
        Events.emitPhase("run");
        try {
            mainMethod.invokeExact(new String[0]);
        } catch (Throwable error) {
            Probes.recordError("uncaught", error, null);
            if (!findNonDaemonThreads(runnerThreads).isEmpty()) {
                Probes.reportCoverage();
                Runner.haltWithError(Thread.currentThread(), error);
            }
            throw error;
        }
        for (Set<Thread> scriptThreads; !(scriptThreads = findNonDaemonThreads(runnerThreads)).isEmpty(); ) {
            Thread.interrupted();
            scriptThreads.iterator().next().join();
        }
    }

    private static Set<Thread> findNonDaemonThreads(Set<Thread> excludedThreads) {
        Set<Thread> threads = new HashSet<>();
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            if (!thread.isDaemon() && !excludedThreads.contains(thread)) {
                threads.add(thread);
            }
        }
        return threads;
    }
}
