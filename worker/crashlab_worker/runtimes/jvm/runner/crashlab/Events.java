package crashlab;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** Emits runner events to the supervisor. docs/runners.md specifies the protocol. */
final class Events {
    // At up to three UTF-8 bytes per character, an event fits in one atomic pipe write.
    private static final int MAX_TEXT_CHARACTERS = 1200;
    private static final String PREFIX = System.getenv("CRASHLAB_EVENT_PREFIX");
    // A script may replace System.out, so events are written to the descriptor.
    private static final FileOutputStream OUTPUT = new FileOutputStream(FileDescriptor.out);

    // While true, events are discarded.
    static volatile boolean isMuted;

    static void emitPhase(String phase) {
        writeEvent("phase", quoteText(phase));
    }

    static void emitLocation(String location) {
        writeEvent("location", quoteText(location));
    }

    static void emitStep(long finishedSteps, long memoryBytes) {
        writeEvent("step", finishedSteps + ",\"memory\":" + memoryBytes);
    }

    static void emitLoop(int line, long iterationCount, long memoryBytes) {
        writeEvent("loop", line + ",\"iterations\":" + iterationCount + ",\"memory\":" + memoryBytes
                + ",\"seconds\":" + System.nanoTime() / 1e9);
    }

    static void emitRejection(String reason) {
        writeEvent("rejection", quoteText(reason));
    }

    static void emitCoverage(String digits) {
        for (int offset = 0; offset < digits.length(); offset += MAX_TEXT_CHARACTERS) {
            writeEvent("coverage", "[" + offset + "," + quoteText(digits.substring(offset)) + "]");
        }
    }

    static void emitFlag(int index) {
        writeEvent("flag", String.valueOf(index));
    }

    static void emitError(int errorNumber, String context, Integer statement, String stackTrace) {
        String identifier = quoteText(String.valueOf(errorNumber));
        for (int offset = 0; offset < stackTrace.length(); offset += MAX_TEXT_CHARACTERS) {
            writeEvent("error", identifier + ",\"text\":" + quoteText(stackTrace.substring(offset)));
        }
        writeEvent("error", identifier + ",\"context\":" + quoteText(context) + ",\"statement\":" + statement);
    }

    static void emitChildFault(String status) {
        writeEvent("child_fault", quoteText(status));
    }

    static void emitBlocked() {
        writeEvent("blocked", "true");
    }

    static void emitReady() {
        writeEvent("ready", "true");
    }

    static void emitExiting() {
        writeEvent("exiting", "true");
    }

    static void emitExitStatus(int exitCode) {
        writeEvent("exit_status", "{\"code\":" + exitCode + "}");
    }

    /** Returns the first MAX_TEXT_CHARACTERS characters of `text` as a JSON string. */
    private static String quoteText(String text) {
        StringBuilder literal = new StringBuilder("\"");
        for (char character : text.substring(0, Math.min(text.length(), MAX_TEXT_CHARACTERS)).toCharArray()) {
            if (character == '\n' || character == '\t') {
                literal.append(character == '\n' ? "\\n" : "\\t");
            } else {
                literal.append(character == '"' || character == '\\' ? "\\" : "");
                literal.append(character < ' ' ? ' ' : character);
            }
        }
        return literal.append('"').toString();
    }

    private static synchronized void writeEvent(String key, String valueJson) {
        if (isMuted) {
            return;
        }
        try {
            OUTPUT.write((PREFIX + "{\"" + key + "\":" + valueJson + "}\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
