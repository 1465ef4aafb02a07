package crashlab;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/**
 * Compares a config with the JSON that the release serializes after parsing it. DL4J silently ignores unknown fields,
 * so an older release would otherwise run a different model, and its outcome would not apply to the case.
 */
final class ConfigRoundTripCheck {
    private static final double RELATIVE_TOLERANCE = 1e-6;
    private static final String EMPTY_VALUE = "\\[]|\\{}";
    // The pattern for a field that never affects the computation.
    private static final String ANY_VALUE = ".*";

    // For each lower-case field name, a pattern for the values that are implicit in releases without the field.
    private static final Map<String, String> IMPLICIT_VALUES = new HashMap<>();

    static {
        addImplicitValue(ANY_VALUE, "validateoutputlayerconfig", "topologicalorder", "topologicalorderstr",
                "iterationcount", "epochcount", "variables", "modified", "defaultvalueoverriden",
                "defaultvalueoverridden", "helpercountfail");
        addImplicitValue("NCHW|NCW|NCDHW", "cnn2ddataformat", "cnn2dformat", "format", "dataformat", "outputformat",
                "rnndataformat", "timedistributedformat");
        addImplicitValue("true", "cudnnallowfallback", "helperallowfallback", "avgpoolincludepadindivisor", "hasbias");
        addImplicitValue("false", "haslayernorm");
        addImplicitValue("FLOAT", "datatype");
        addImplicitValue("1|1\\.0", "gaininit", "mergeaxis");
    }

    private static void addImplicitValue(String pattern, String... fieldNames) {
        for (String fieldName : fieldNames) {
            IMPLICIT_VALUES.put(fieldName, pattern);
        }
    }

    /** Throws InvalidCaseException if `serialized` describes a different model than `original`. */
    static void requireSameModel(Json original, Json serialized) {
        // DL4J deliberately migrates a config of an earlier format version, and the result shares few fields with it.
        if (detectFormatVersion(original) >= detectFormatVersion(serialized)) {
            compareValues("model", original, serialized);
        }
    }

    /**
     * Returns 1 for 0.9.1, which stores learning rates in each layer; 2 for alpha, which nests a layer under its class
     * name; 3 for the releases before beta4, which have `weightInit`; and 4 for later ones.
     */
    private static int detectFormatVersion(Json config) {
        Set<String> fieldNames = new HashSet<>();
        collectFieldNames(config, "", fieldNames);
        if (fieldNames.contains("layer.@class")) {
            return fieldNames.contains("weightInit") && !fieldNames.contains("weightInitFn") ? 3 : 4;
        }
        return fieldNames.contains("learningRateByParam") ? 1 : 2;
    }

    /** Adds each field in `value` to `fieldNames`, both as `name` and as `parentName.name`. */
    private static void collectFieldNames(Json value, String parentName, Set<String> fieldNames) {
        for (Json item : value.items) {
            collectFieldNames(item, parentName, fieldNames);
        }
        for (Map.Entry<String, Json> field : value.fields.entrySet()) {
            fieldNames.add(field.getKey());
            fieldNames.add(parentName + "." + field.getKey());
            collectFieldNames(field.getValue(), field.getKey(), fieldNames);
        }
    }

    private static void compareValues(String path, Json expected, Json actual) {
        if (expected.isObject() && actual.isObject()) {
            for (Map.Entry<String, Json> field : expected.fields.entrySet()) {
                compareField(path + "." + field.getKey(), field.getKey(), field.getValue(), actual);
            }
        } else if (expected.isArray() && actual.isArray() && expected.items.size() == actual.items.size()) {
            for (int index = 0; index < expected.items.size(); index++) {
                compareValues(path + "[" + index + "]", expected.items.get(index), actual.items.get(index));
            }
        } else if (!expected.isNull() && !isSameScalar(expected.asText(), actual.asText())) {
            throw new InvalidCaseException(
                    path, "this release reads " + expected + " as " + actual + ", which changes the model");
        }
    }

    private static void compareField(String path, String name, Json expected, Json actualParent) {
        String implicitValue = IMPLICIT_VALUES.get(name.toLowerCase(Locale.ROOT));
        // A bidirectional wrapper's sizes are derived from its layer's, by rules that differ between releases.
        boolean isDerived = actualParent.fields.containsKey("fwd") && name.matches("nin|nout");
        if (isDerived || ANY_VALUE.equals(implicitValue) || expected.isNull()) {
            return;
        }
        Json actual = findField(actualParent, name);
        if (actual != null) {
            compareValues(path, expected, actual);
        } else if (!expected.toString().matches(implicitValue == null ? EMPTY_VALUE : implicitValue)) {
            throw new InvalidCaseException(
                    path, "unknown field in this release, which would ignore it");
        }
    }

    /** Returns the field `name` in any capitalization, or null. Some releases accept both `nIn` and `nin`. */
    private static Json findField(Json parent, String name) {
        if (parent.fields.containsKey(name)) {
            return parent.fields.get(name);
        }
        for (Map.Entry<String, Json> field : parent.fields.entrySet()) {
            if (field.getKey().equalsIgnoreCase(name)) {
                return field.getValue();
            }
        }
        return null;
    }

    private static boolean isSameScalar(String expected, String actual) {
        if (expected == null || actual == null) {
            return false;
        }
        if (expected.equals(actual)) {
            return true;
        }
        try {
            double expectedNumber = Double.parseDouble(expected);
            double difference = Math.abs(expectedNumber - Double.parseDouble(actual));
            return difference <= RELATIVE_TOLERANCE * Math.abs(expectedNumber);
        } catch (NumberFormatException error) {
            return false;
        }
    }
}
