package crashlab;

import java.io.IOException;

/**
 * Parses the JSON that the worker or a framework generates. The JDK has no parser, and a library on the class path
 * could conflict with the version that a case uses. Literals are not validated, so `NaN` and `Infinity` are accepted.
 */
final class JsonParser {
    private static final String ESCAPE_LETTERS = "\"\\/bfnrt";
    private static final String ESCAPED_CHARACTERS = "\"\\/\b\f\n\r\t";

    private final char[] source;
    private int offset;

    JsonParser(String source) {
        this.source = source.toCharArray();
    }

    Json readValue() throws IOException {
        switch (peekToken()) {
            case '{':
                return readObject();
            case '[':
                return readArray();
            case '"':
                return new Json(Json.Kind.STRING, readString());
            default:
                return readLiteral();
        }
    }

    private Json readObject() throws IOException {
        Json object = new Json(Json.Kind.OBJECT, null);
        expectToken('{');
        if (!acceptToken('}')) {
            do {
                String key = readString();
                expectToken(':');
                object.fields.put(key, readValue());
            } while (acceptToken(','));
            expectToken('}');
        }
        return object;
    }

    private Json readArray() throws IOException {
        Json array = new Json(Json.Kind.ARRAY, null);
        expectToken('[');
        if (!acceptToken(']')) {
            do {
                array.items.add(readValue());
            } while (acceptToken(','));
            expectToken(']');
        }
        return array;
    }

    private String readString() throws IOException {
        expectToken('"');
        StringBuilder text = new StringBuilder();
        for (char character; (character = readCharacter()) != '"'; ) {
            text.append(character == '\\' ? readEscape() : character);
        }
        return text.toString();
    }

    private char readEscape() throws IOException {
        char letter = readCharacter();
        if (letter == 'u') {
            char[] digits = {readCharacter(), readCharacter(), readCharacter(), readCharacter()};
            return (char) Integer.parseInt(new String(digits), 16);
        }
        int index = ESCAPE_LETTERS.indexOf(letter);
        if (index < 0) {
            throw createError("an escape sequence");
        }
        return ESCAPED_CHARACTERS.charAt(index);
    }

    private Json readLiteral() throws IOException {
        int start = offset;
        while (offset < source.length && !isDelimiter(source[offset])) {
            offset++;
        }
        if (offset == start) {
            throw createError("a value");
        }
        String text = new String(source, start, offset - start);
        return text.equals("null") ? Json.NULL : new Json(Json.Kind.LITERAL, text);
    }

    private static boolean isDelimiter(char character) {
        return character <= ' ' || character == ',' || character == ']' || character == '}';
    }

    private char readCharacter() throws IOException {
        if (offset == source.length) {
            throw createError("more input");
        }
        return source[offset++];
    }

    /** Skips whitespace, and returns the next character without consuming it. */
    private char peekToken() throws IOException {
        while (readCharacter() <= ' ') {
            // Whitespace.
        }
        return source[--offset];
    }

    private boolean acceptToken(char token) throws IOException {
        boolean isNext = peekToken() == token;
        offset += isNext ? 1 : 0;
        return isNext;
    }

    private void expectToken(char token) throws IOException {
        if (!acceptToken(token)) {
            throw createError("'" + token + "'");
        }
    }

    private IOException createError(String expected) {
        return new IOException("Invalid JSON: expected " + expected + " at offset " + offset);
    }
}
