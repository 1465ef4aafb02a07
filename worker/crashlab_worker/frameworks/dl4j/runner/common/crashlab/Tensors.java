package crashlab;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.reflect.Array;
import org.bytedeco.javacpp.BytePointer;
import org.nd4j.linalg.api.concurrency.AffinityManager;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.random.impl.UniformDistribution;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.ops.transforms.Transforms;

/** Creates arrays from a job's tensor specs. */
final class Tensors {
    private static final int CHUNK_BYTES = 1 << 16;

    static INDArray[] createInputs(Json job, String defaultDtype) throws Exception {
        Events.emitPhase("inputs");
        Nd4j.getRandom().setSeed(job.get("seed").asLong() + 1);
        return createArrays(job.get("inputs"), "inputs", defaultDtype);
    }

    /** Creates an array for each of `specs`. `field` is their name in the case, for error messages. */
    static INDArray[] createArrays(Json specs, String field, String defaultDtype) throws Exception {
        INDArray[] arrays = new INDArray[specs.items.size()];
        for (int index = 0; index < arrays.length; index++) {
            try {
                arrays[index] = createArray(specs.items.get(index), defaultDtype);
            } catch (Exception error) {
                throw ErrorClassifier.wrapUnlessFault(
                        field + "[" + index + "]", "this release cannot create the array", error);
            }
        }
        return arrays;
    }

    /** Returns labels in the dtype of `output`: one class per example, as a one-hot vector or a sparse index. */
    static INDArray createLabels(INDArray output, Json format) {
        long[] shape = getShape(output);
        int classAxis = format.get("classes_last").isTrue() ? shape.length - 1 : Math.min(1, shape.length - 1);
        String dtype = DataTypes.getDtype(output);
        long classCount = shape[classAxis];
        if (format.get("sparse").isTrue()) {
            shape[classAxis] = 1;
            return createRandomArray(dtype, shape, 0, classCount, true);
        }
        long innerSize = 1;
        for (int axis = classAxis + 1; axis < shape.length; axis++) {
            innerSize *= shape[axis];
        }
        long rowCount = output.length() / (classCount * innerSize);
        INDArray labels = DataTypes.createZeros(dtype, new long[] {rowCount, classCount * innerSize}, 'c');
        for (int row = 0; row < rowCount; row++) {
            for (long position = 0; position < innerSize; position++) {
                labels.putScalar(row, (int) ((row + position) % classCount * innerSize + position), 1.0);
            }
        }
        return DataTypes.reshapeArray(labels, shape);
    }

    static int[] toIntArray(long[] values) {
        int[] integers = new int[values.length];
        for (int index = 0; index < integers.length; index++) {
            integers[index] = Math.toIntExact(values[index]);
        }
        return integers;
    }

    /** Returns `array.shape()`, which is an int[] in early releases, as a long[]. */
    private static long[] getShape(INDArray array) {
        Object sizes = array.shape();
        long[] shape = new long[Array.getLength(sizes)];
        for (int axis = 0; axis < shape.length; axis++) {
            shape[axis] = Array.getLong(sizes, axis);
        }
        return shape;
    }

    private static INDArray createArray(Json spec, String defaultDtype) throws IOException {
        String dtype = spec.get("dtype").isNull() ? defaultDtype : spec.get("dtype").asText();
        long[] shape = spec.get("shape").asLongArray();
        Json range = spec.get("range");
        INDArray array;
        if (range.isNull()) {
            array = DataTypes.createZeros(dtype, shape, spec.get("fortran_order").isTrue() ? 'f' : 'c');
        } else {
            double low = range.items.get(0).asDouble();
            double high = range.items.get(1).asDouble();
            array = createRandomArray(dtype, shape, low, high, spec.get("is_integer").isTrue());
        }
        if (!spec.get("file").isNull() && array.length() > 0) {
            fillFromFile(array, spec.get("file").asText(), spec.get("offset").asLong());
        }
        return spec.get("permute").isNull() ? array : array.permute(toIntArray(spec.get("permute").asLongArray()));
    }

    private static INDArray createRandomArray(String dtype, long[] shape, double low, double high, boolean isInteger) {
        INDArray array = DataTypes.createZeros(DataTypes.getSamplingDtype(dtype, isInteger), shape, 'c');
        Nd4j.getExecutioner().exec(new UniformDistribution(array, low, high), Nd4j.getRandom());
        if (isInteger) {
            // A sample can round up to `high`, which would be out of bounds as an index.
            Transforms.min(Transforms.floor(array, false), Math.max(low, high - 1), false);
        }
        return DataTypes.castArray(array, dtype);
    }

    private static void fillFromFile(INDArray array, String path, long offset) throws IOException {
        Nd4j.getAffinityManager().ensureLocation(array, AffinityManager.Location.HOST);
        try (RandomAccessFile file = new RandomAccessFile(path, "r")) {
            file.seek(offset);
            BytePointer target = new BytePointer(array.data().addressPointer());
            byte[] chunk = new byte[CHUNK_BYTES];
            long totalBytes = (long) array.length() * array.data().getElementSize();
            for (long copiedBytes = 0; copiedBytes < totalBytes; copiedBytes += chunk.length) {
                int byteCount = (int) Math.min(chunk.length, totalBytes - copiedBytes);
                file.readFully(chunk, 0, byteCount);
                target.position(copiedBytes).put(chunk, 0, byteCount);
            }
        }
        Nd4j.getAffinityManager().tagLocation(array, AffinityManager.Location.HOST);
    }
}
