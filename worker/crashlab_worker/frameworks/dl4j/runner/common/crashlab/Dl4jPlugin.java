package crashlab;

import java.io.IOException;
import org.nd4j.linalg.factory.Nd4j;

/** Connects DL4J to the JVM runner. */
public final class Dl4jPlugin implements FrameworkPlugin {
    private static final String[] CLASS_LOADER_SETTERS = {
        "org.nd4j.common.config.ND4JClassLoading#setNd4jClassloader",
        "org.deeplearning4j.common.config.DL4JClassLoading#setDl4jClassloader",
    };

    @Override
    public void initialize() throws ReflectiveOperationException {
        NativeLibraries.useInstalledCache();
    }

    @Override
    public void warmUp(Warmup warmup) throws IOException {
        Dl4jWarmup.runRounds(warmup);
    }

    @Override
    public void prepareJob(Json job) throws ReflectiveOperationException {
        if (job.get("disable_memory_pools").isTrue()) {
            disableWorkspacePooling();
        }
        if (job.get("allow_extra_natives").isTrue()) {
            NativeLibraries.allowExtraLibraries();
        }
        // Without options to apply, a script starts ND4J itself, since it may first set properties that ND4J reads.
        if (Nd4jStartup.hasOptions()) {
            Nd4jStartup.startBackend();
        }
    }

    /** Since M1, DL4J loads a script's custom layers through the class loader that was current when it started. */
    @Override
    public void registerClassLoader(ClassLoader loader) throws ReflectiveOperationException {
        for (String setter : CLASS_LOADER_SETTERS) {
            String[] classAndMethod = setter.split("#");
            try {
                Class.forName(classAndMethod[0]).getMethod(classAndMethod[1], ClassLoader.class).invoke(null, loader);
            } catch (ClassNotFoundException | NoSuchMethodException ignored) {
                // Earlier releases use the calling thread's context class loader.
            }
        }
    }

    @Override
    public String findLocation(StackTraceElement[] stack) {
        for (StackTraceElement frame : stack) {
            String className = frame.getClassName();
            if (className.startsWith("org.deeplearning4j.nn.layers.") && !className.contains("Helper")) {
                return "layer (" + className.substring(className.lastIndexOf('.') + 1) + ")";
            }
        }
        return "";
    }

    /** Destroys the thread's workspaces, so that the next job does not allocate in those of the previous job. */
    @Override
    public void resetState() {
        Nd4j.getMemoryManager().setCurrentWorkspace(null);
        Nd4j.getWorkspaceManager().destroyAllWorkspacesForCurrentThread();
    }

    /** Gives each array in a workspace a separate allocation, which a memory checker can guard. */
    private static void disableWorkspacePooling() throws ReflectiveOperationException {
        Object manager = Nd4j.getWorkspaceManager();
        try {
            Class<?> debugMode = Class.forName("org.nd4j.linalg.api.memory.enums.DebugMode");
            Object spillEverything = debugMode.getField("SPILL_EVERYTHING").get(null);
            manager.getClass().getMethod("setDebugMode", debugMode).invoke(manager, spillEverything);
        } catch (ClassNotFoundException ignored) {
            // Earlier releases have no such mode, so their workspaces remain pooled.
        }
    }
}
