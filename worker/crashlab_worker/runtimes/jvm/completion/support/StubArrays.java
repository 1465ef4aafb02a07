import java.lang.reflect.Array;
import java.util.Random;

/** Fills the Java arrays that the report does not define. */
final class StubArrays {
    private static final long SEED = 1;
    private static final Random RANDOM = new Random(SEED);

    /** Fills a primitive array of any rank. Integers are 0 or 1, so that they are valid as indices and labels. */
    static <T> T fillArray(T array) {
        for (int index = 0; index < Array.getLength(array); index++) {
            if (array instanceof Object[]) {
                fillArray(Array.get(array, index));
            } else if (array instanceof float[] || array instanceof double[]) {
                Array.setFloat(array, index, RANDOM.nextFloat());
            } else {
                Array.setByte(array, index, (byte) RANDOM.nextInt(2));
            }
        }
        return array;
    }
}
