package crashlab;

import org.deeplearning4j.nn.api.Model;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;

/** The dtype-dependent API up to beta3, where all arrays have one dtype. The adapter sets it and rejects others. */
final class DataTypes {
    static String getDtype(INDArray array) {
        return getDefaultDtype();
    }

    static String getDtype(Model model) {
        return getDefaultDtype();
    }

    static String getDefaultDtype() {
        return Nd4j.dataType().name();
    }

    static Model convertModel(Model model, String dtype) {
        return model;
    }

    static String getSamplingDtype(String dtype, boolean isInteger) {
        return dtype;
    }

    static INDArray createZeros(String dtype, long[] shape, char order) {
        return Nd4j.create(Tensors.toIntArray(shape), order);
    }

    static INDArray castArray(INDArray array, String dtype) {
        return array;
    }

    static INDArray reshapeArray(INDArray array, long[] shape) {
        return array.reshape('c', Tensors.toIntArray(shape));
    }

    /** Adds `integers` by reflection, since 0.9.1 has no custom ops. These releases have no boolean arguments. */
    static void addArguments(Object op, long[] integers, boolean[] booleans) throws ReflectiveOperationException {
        op.getClass().getMethod("addIArgument", int[].class).invoke(op, (Object) Tensors.toIntArray(integers));
    }
}
