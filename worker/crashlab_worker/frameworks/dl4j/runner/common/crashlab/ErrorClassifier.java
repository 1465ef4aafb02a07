package crashlab;

import java.util.regex.Pattern;

/** Distinguishes invalid input from faults by the message, since DL4J throws the same exception classes for both. */
final class ErrorClassifier {
    private static final int MAX_CAUSE_DEPTH = 20;
    private static final Pattern FAULT_MESSAGE = Pattern.compile(
            "execution failed|failed to (?:execute|allocate)|allocation failed|can't allocate|bad_alloc"
                    + "|workspace pointer|workspace validation|was (?:already )?released|P\\.A\\.N\\.I\\.C"
                    + "|cuda|cudnn|cublas",
            Pattern.CASE_INSENSITIVE);

    /** Returns `error` if it is a native fault or an allocation failure, and otherwise an InvalidCaseException. */
    static Exception wrapUnlessFault(String field, String reason, Exception error) {
        String message = "";
        boolean hasFault = false;
        Throwable cause = error;
        for (int depth = 0; cause != null && depth < MAX_CAUSE_DEPTH; depth++, cause = cause.getCause()) {
            if (cause instanceof InvalidCaseException) {
                return (InvalidCaseException) cause;
            }
            message = cause.getMessage() == null ? cause.toString() : cause.getMessage();
            hasFault = (hasFault || isFault(cause)) && !message.contains("Op validation failed");
        }
        return hasFault ? error : new InvalidCaseException(field, reason + ": " + shortenMessage(message), error);
    }

    /** Returns the first line of `message`, without Jackson's list of known classes or properties. */
    private static String shortenMessage(String message) {
        return message.trim().split("\n|: known type ids| \\(\\d+ known properties")[0];
    }

    private static boolean isFault(Throwable error) {
        // Jackson's messages quote the config, which may contain any text.
        String text = error.toString();
        return error instanceof VirtualMachineError
                || !text.contains(".jackson.") && FAULT_MESSAGE.matcher(text).find();
    }
}
