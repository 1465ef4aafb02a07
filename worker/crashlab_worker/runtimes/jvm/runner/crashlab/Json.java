package crashlab;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A JSON value: an object with `fields`, an array with `items`, or a scalar. */
final class Json {
    enum Kind { OBJECT, ARRAY, STRING, LITERAL }

    static final Json NULL = new Json(Kind.LITERAL, null);

    final Map<String, Json> fields = new LinkedHashMap<>();
    final List<Json> items = new ArrayList<>();
    private final Kind kind;
    private final String text;

    Json(Kind kind, String text) {
        this.kind = kind;
        this.text = text;
    }

    static Json parse(String source) throws IOException {
        return new JsonParser(source).readValue();
    }

    /** Returns the field `key`, or a null value if it is absent. */
    Json get(String key) {
        return fields.getOrDefault(key, NULL);
    }

    boolean isNull() {
        return this == NULL;
    }

    boolean isObject() {
        return kind == Kind.OBJECT;
    }

    boolean isArray() {
        return kind == Kind.ARRAY;
    }

    boolean isTrue() {
        return kind == Kind.LITERAL && "true".equals(text);
    }

    /** Returns a string's value, the source text of a number or a boolean, and null for any other value. */
    String asText() {
        return text;
    }

    long asLong() {
        return Long.parseLong(text);
    }

    double asDouble() {
        return Double.parseDouble(text);
    }

    long[] asLongArray() {
        long[] values = new long[items.size()];
        for (int index = 0; index < values.length; index++) {
            values[index] = items.get(index).asLong();
        }
        return values;
    }

    @Override
    public String toString() {
        return isArray() ? items.toString() : isObject() ? fields.toString() : String.valueOf(text);
    }
}
