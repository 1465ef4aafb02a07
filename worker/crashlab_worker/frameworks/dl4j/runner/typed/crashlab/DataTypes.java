package crashlab;

import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.DynamicCustomOp;
import org.nd4j.linalg.factory.Nd4j;

/** The dtype-dependent API since beta4, where each array has its own dtype. A dtype is the name of a DataType. */
final class DataTypes {
    static String getDtype(INDArray array) {
        return array.dataType().name();
    }

    static String getDtype(Model model) {
        return (model instanceof ComputationGraph
                ? ((ComputationGraph) model).getConfiguration().getDataType()
                : ((MultiLayerNetwork) model).getLayerWiseConfigurations().getDataType()).name();
    }

    static String getDefaultDtype() {
        return Nd4j.defaultFloatingPointType().name();
    }

    static Model convertModel(Model model, String dtype) {
        return model instanceof ComputationGraph
                ? ((ComputationGraph) model).convertDataType(DataType.valueOf(dtype))
                : ((MultiLayerNetwork) model).convertDataType(DataType.valueOf(dtype));
    }

    /** Returns the dtype in which random values for an array of `dtype` are sampled. */
    static String getSamplingDtype(String dtype, boolean isInteger) {
        return dtype.equals("DOUBLE") || isInteger && !dtype.equals("FLOAT") ? "DOUBLE" : "FLOAT";
    }

    static INDArray createZeros(String dtype, long[] shape, char order) {
        return Nd4j.create(DataType.valueOf(dtype), shape, order);
    }

    static INDArray castArray(INDArray array, String dtype) {
        return array.castTo(DataType.valueOf(dtype));
    }

    static INDArray reshapeArray(INDArray array, long[] shape) {
        return array.reshape('c', shape);
    }

    static void addArguments(Object op, long[] integers, boolean[] booleans) throws ReflectiveOperationException {
        ((DynamicCustomOp) op).addIArgument(integers);
        ((DynamicCustomOp) op).addBArgument(booleans);
    }
}
