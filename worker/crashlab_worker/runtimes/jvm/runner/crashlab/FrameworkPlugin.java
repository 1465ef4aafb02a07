package crashlab;

import java.io.IOException;

/**
 * The hooks through which a framework extends the runner. An implementation is a public class with a public
 * constructor, named by `JvmFramework.plugin_class` in Python. The defaults suffice for scripts.
 */
interface FrameworkPlugin {
    /** Called once, before the warm-up and the first job. */
    default void initialize() throws Exception {}

    /** Called in a pooled runner before its first job, to load and compile the classes that jobs will use. */
    default void warmUp(Warmup warmup) throws IOException {
        warmup.runScript(Warmup.PLAIN_SCRIPT);
    }

    /** Called before each job's task. */
    default void prepareJob(Json job) throws Exception {}

    /** Called in a warm runner with the class loader of the script that is about to run. */
    default void registerClassLoader(ClassLoader loader) throws Exception {}

    /** Returns the layer or op that `stack` is executing, or "". Polled when memory usage nears the limit. */
    default String findLocation(StackTraceElement[] stack) {
        return "";
    }

    /** Called in a warm runner before each job, to start the framework or discard the previous job's state. */
    default void resetState() {}
}
