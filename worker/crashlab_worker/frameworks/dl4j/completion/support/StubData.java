import java.io.DataOutputStream;
import java.util.Arrays;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Random;
import java.util.function.Supplier;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.DataSet;
import org.nd4j.linalg.dataset.MultiDataSet;
import org.nd4j.linalg.dataset.api.DataSetPreProcessor;
import org.nd4j.linalg.dataset.api.MultiDataSetPreProcessor;
import org.nd4j.linalg.dataset.api.iterator.DataSetIterator;
import org.nd4j.linalg.dataset.api.iterator.MultiDataSetIterator;
import org.nd4j.linalg.factory.Nd4j;

/** Creates the data that the report does not define, with the API that all releases share. */
final class StubData {
    private static final long SEED = 1;
    private static final Random RANDOM = new Random(SEED);

    /** Returns values between 0 and 1. */
    static INDArray createArray(int... shape) {
        boolean isEmpty = Arrays.stream(shape).anyMatch(length -> length == 0);
        return isEmpty ? Nd4j.create(shape) : Nd4j.rand(shape, RANDOM.nextInt(Integer.MAX_VALUE) + 1L);
    }

    /** Returns whole numbers below `bound`, in the default floating-point type. */
    static INDArray createIndices(int bound, int... shape) {
        INDArray indices = Nd4j.create(shape, 'c');
        for (int index = 0; index < indices.length(); index++) {
            indices.data().put(index, (double) RANDOM.nextInt(bound));
        }
        return indices;
    }

    /** Returns labels that are one-hot along axis 1. */
    static INDArray createLabels(int... shape) {
        INDArray labels = Nd4j.create(shape, 'c');
        int classCount = shape.length > 1 ? shape[1] : 1;
        int positionCount = Arrays.stream(shape).skip(2).reduce(1, Math::multiplyExact);
        for (int example = 0; example < shape[0]; example++) {
            for (int position = 0; position < positionCount; position++) {
                labels.data().put((example * classCount + RANDOM.nextInt(classCount)) * positionCount + position, 1.0);
            }
        }
        return labels;
    }

    /** Returns `array` as `dtype`, or unchanged in a release that has one data type for all arrays. */
    static INDArray castArray(INDArray array, String dtype) {
        try {
            Class<?> type = Class.forName("org.nd4j.linalg.api.buffer.DataType");
            return (INDArray) INDArray.class.getMethod("castTo", type).invoke(array, type.getField(dtype).get(null));
        } catch (ClassNotFoundException error) {
            return array;
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    static String saveArray(String path, INDArray array) {
        return StubFiles.createFile(path, stream -> Nd4j.write(array, new DataOutputStream(stream)));
    }

    static DataSet createDataSet(INDArray features, INDArray labels) {
        return new DataSet(features, labels);
    }

    static MultiDataSet createMultiDataSet(INDArray[] features, INDArray... labels) {
        return new MultiDataSet(features, labels);
    }

    static MultiDataSetIterator createMultiIterator(int batchCount, MultiDataSet batch) {
        return new MultiDataSetIterator() {
            private MultiDataSetPreProcessor preProcessor;
            private int batchIndex;

            public MultiDataSet next() {
                if (batchIndex++ >= batchCount) {
                    throw new NoSuchElementException();
                }
                MultiDataSet copy = batch.copy();
                if (preProcessor != null) {
                    preProcessor.preProcess(copy);
                }
                return copy;
            }

            public MultiDataSet next(int exampleCount) {
                return next();
            }

            public boolean hasNext() {
                return batchIndex < batchCount;
            }

            public void reset() {
                batchIndex = 0;
            }

            public boolean resetSupported() {
                return true;
            }

            public boolean asyncSupported() {
                return false;
            }

            public MultiDataSetPreProcessor getPreProcessor() {
                return preProcessor;
            }

            public void setPreProcessor(MultiDataSetPreProcessor preProcessor) {
                this.preProcessor = preProcessor;
            }
        };
    }

    static DataSetIterator createIterator(int batchCount, DataSet batch) {
        return new BatchIterator(batchCount, batch, batch::copy);
    }

    /**
     * Allocates the features of each batch when it is read, and so in the caller's workspace, as a loader does. They
     * are not initialized, so the first access to their memory is the caller's.
     */
    static DataSetIterator createLargeIterator(int batchCount, INDArray labels, int... featureShape) {
        DataSet template = new DataSet(Nd4j.createUninitialized(new int[] {1, featureShape[1]}), labels);
        return new BatchIterator(
                batchCount, template, () -> new DataSet(Nd4j.createUninitialized(featureShape, 'c'), labels));
    }

    /** Has no @Override annotations, since the interface lost methods between releases. */
    private static final class BatchIterator implements DataSetIterator {
        private final int batchCount;
        private final DataSet template;
        private final Supplier<DataSet> batches;
        private DataSetPreProcessor preProcessor;
        private int batchIndex;

        BatchIterator(int batchCount, DataSet template, Supplier<DataSet> batches) {
            this.batchCount = batchCount;
            this.template = template;
            this.batches = batches;
        }

        public DataSet next() {
            if (batchIndex++ >= batchCount) {
                throw new NoSuchElementException();
            }
            DataSet batch = batches.get();
            if (preProcessor != null) {
                preProcessor.preProcess(batch);
            }
            return batch;
        }

        public DataSet next(int exampleCount) {
            return next();
        }

        public boolean hasNext() {
            return batchIndex < batchCount;
        }

        public void reset() {
            batchIndex = 0;
        }

        public boolean resetSupported() {
            return true;
        }

        public boolean asyncSupported() {
            return false;
        }

        public int batch() {
            return (int) template.getLabels().size(0);
        }

        public int cursor() {
            return batchIndex * batch();
        }

        public int numExamples() {
            return batchCount * batch();
        }

        public int totalExamples() {
            return numExamples();
        }

        public int inputColumns() {
            return (int) template.getFeatures().size(1);
        }

        public int totalOutcomes() {
            return (int) template.getLabels().size(1);
        }

        public List<String> getLabels() {
            return null;
        }

        public DataSetPreProcessor getPreProcessor() {
            return preProcessor;
        }

        public void setPreProcessor(DataSetPreProcessor preProcessor) {
            this.preProcessor = preProcessor;
        }
    }
}
