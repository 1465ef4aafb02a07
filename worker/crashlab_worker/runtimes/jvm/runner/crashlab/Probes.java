package crashlab;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.util.HashSet;
import java.util.Set;

/** Records which statements of a script ran and which exceptions it caught. The script's probes call it. */
public final class Probes {
    private static final int MAX_ERRORS_PER_HANDLER = 50;
    private static final int MAX_ERRORS_PER_CONTEXT = 30;
    private static final int MAX_ERROR_CHARACTERS = 12000;
    // The supervisor retains a limited number of events, so a longer script emits none for single flags.
    private static final int MAX_EMITTED_FLAG_COUNT = 1000;
    private static final Set<String> REPORTED_ERROR_KEYS = new HashSet<>();

    // Statement n has flag 2n, set before it runs, and flag 2n + 1, set once it has completed.
    // A handler's flag counts the exceptions that it caught.
    private static byte[] flags = new byte[0];
    private static int errorCount;

    static synchronized void resetFlags(int statementCount) {
        flags = new byte[2 * statementCount];
        REPORTED_ERROR_KEYS.clear();
    }

    public static void setFlag(int index) {
        byte[] currentFlags = flags;
        // In a warm runner, a daemon thread of an earlier job may pass an index that is out of range.
        if (index < currentFlags.length && currentFlags[index] == 0) {
            currentFlags[index] = 1;
            if (currentFlags.length <= MAX_EMITTED_FLAG_COUNT) {
                emitFlag(index);
            }
        }
    }

    /** Emits a flag as soon as it is set, since reportCoverage does not run after a fatal signal. */
    private static void emitFlag(int index) {
        try {
            Events.emitFlag(index);
        } catch (VirtualMachineError | UncheckedIOException ignored) {
            // A probe must not throw into the script if the heap is exhausted or standard output is closed.
        }
    }

    /** Sets a flag and returns true, for use as the condition of a ternary expression in a lambda's body. */
    public static boolean setFlagInExpression(int index) {
        setFlag(index);
        return true;
    }

    /** Sets the flag of a statement that exits the process, and reports the coverage before it does. */
    public static void setLastFlag(int index) {
        setFlag(index);
        reportCoverage();
    }

    public static void recordHandledError(int statement, Throwable error) {
        byte[] currentFlags = flags;
        if (2 * statement < currentFlags.length && currentFlags[2 * statement] < MAX_ERRORS_PER_HANDLER) {
            currentFlags[2 * statement]++;
            recordError("handled", error, statement);
        }
    }

    public static <T extends Throwable> T recordExpectedError(T error) {
        recordError("expected", error, null);
        return error;
    }

    /** Emits `error` unless it is a duplicate. `statement` is the number of the handler that caught it, or null. */
    static synchronized void recordError(String context, Throwable error, Integer statement) {
        try {
            int contextErrorCount = 0;
            for (String key : REPORTED_ERROR_KEYS) {
                contextErrorCount += key.startsWith(context) ? 1 : 0;
            }
            if (contextErrorCount < MAX_ERRORS_PER_CONTEXT && REPORTED_ERROR_KEYS.add(context + statement + error)) {
                StringWriter stackTrace = new StringWriter();
                error.printStackTrace(new PrintWriter(stackTrace));
                String text = truncateMiddle("Exception in thread \"main\" " + stackTrace);
                Events.emitError(errorCount++, context, statement, text);
            }
        } catch (VirtualMachineError ignored) {
            // The heap or the stack is exhausted, and the script's handler must still run.
        }
    }

    private static String truncateMiddle(String text) {
        if (text.length() <= MAX_ERROR_CHARACTERS) {
            return text;
        }
        int halfLength = MAX_ERROR_CHARACTERS / 2;
        return text.substring(0, halfLength) + "\n" + text.substring(text.length() - halfLength);
    }

    static void reportCoverage() {
        FutureMonitor.pollTasks();
        StringBuilder digits = new StringBuilder();
        for (byte flag : flags) {
            digits.append(flag == 0 ? '0' : '1');
        }
        Events.emitCoverage(digits.toString());
    }
}
