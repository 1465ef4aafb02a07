package crashlab;

/** Thrown if a field of the case is invalid for this release. The trial is then neither a pass nor a crash. */
final class InvalidCaseException extends RuntimeException {
    private static final long serialVersionUID = 1;

    InvalidCaseException(String field, String reason) {
        this(field, reason, null);
    }

    InvalidCaseException(String field, String reason, Throwable cause) {
        super(field + ": " + reason, cause);
    }
}
