package crashlab;

import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.nativeblas.NativeOpsHolder;

/** Starts ND4J's backend, and applies the options that the `crashlab.*` system properties give. */
final class Nd4jStartup {
    private static boolean isStarted;

    /** Returns whether an option is set that can be applied only to a started backend. */
    static boolean hasOptions() {
        return System.getProperty("crashlab.helpers") != null
                || System.getProperty("crashlab.debug") != null
                || System.getProperty("crashlab.periodic_gc") != null;
    }

    /** Starts the backend and applies the options. Later calls do nothing. */
    static void startBackend() throws ReflectiveOperationException {
        if (isStarted) {
            return;
        }
        Nd4j.getExecutioner();
        isStarted = true;
        if (System.getProperty("crashlab.helpers") != null) {
            Object environment = getEnvironment();
            environment.getClass().getMethod(System.getProperty("crashlab.helpers.method"), boolean.class)
                    .invoke(environment, Boolean.getBoolean("crashlab.helpers"));
        }
        if (Boolean.getBoolean("crashlab.debug")) {
            NativeOpsHolder.getInstance().getDeviceNativeOps().enableDebugMode(true);
            NativeOpsHolder.getInstance().getDeviceNativeOps().enableVerboseMode(true);
        }
        if (System.getProperty("crashlab.periodic_gc") != null) {
            Nd4j.getMemoryManager().togglePeriodicGc(Boolean.getBoolean("crashlab.periodic_gc"));
        }
    }

    /** Returns libnd4j's Environment, whose class differs between releases and backends. */
    private static Object getEnvironment() throws ReflectiveOperationException {
        try {
            return Class.forName("org.nd4j.nativeblas.Nd4jCpu$Environment").getMethod("getInstance").invoke(null);
        } catch (ClassNotFoundException error) {
            return Nd4j.class.getMethod("getEnvironment").invoke(null);
        }
    }
}
