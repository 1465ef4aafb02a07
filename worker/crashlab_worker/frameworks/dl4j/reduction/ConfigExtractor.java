/** Appended to a script. At its first network call, prints the config and the input shapes, and halts the JVM. */
final class ConfigExtractor {
    static <T> T printConfigAndHalt(Object network, T data) {
        String config = network instanceof org.deeplearning4j.nn.graph.ComputationGraph
                ? ((org.deeplearning4j.nn.graph.ComputationGraph) network).getConfiguration().toJson()
                : ((org.deeplearning4j.nn.multilayer.MultiLayerNetwork) network).getLayerWiseConfigurations().toJson();
        java.util.List<String> inputs = new java.util.ArrayList<>();
        for (org.nd4j.linalg.api.ndarray.INDArray array : extractFeatures(data)) {
            inputs.add("{\"shape\": " + java.util.Arrays.toString(array.shape())
                    + ", \"dtype\": \"" + array.data().dataType() + "\"}");
        }
        System.out.println("\nextracted_config: {\"inputs\": " + inputs
                + ", \"model\": " + config.replaceAll("\\R\\s*", "") + "}");
        System.out.flush();
        Runtime.getRuntime().halt(0);
        return data;
    }

    private static org.nd4j.linalg.api.ndarray.INDArray[] extractFeatures(Object data) {
        if (data instanceof java.util.Iterator) {
            return extractFeatures(((java.util.Iterator<?>) data).next());
        }
        if (data instanceof org.nd4j.linalg.dataset.api.MultiDataSet) {
            return ((org.nd4j.linalg.dataset.api.MultiDataSet) data).getFeatures();
        }
        if (data instanceof org.nd4j.linalg.dataset.api.DataSet) {
            return extractFeatures(((org.nd4j.linalg.dataset.api.DataSet) data).getFeatures());
        }
        return data instanceof Object[]
                ? (org.nd4j.linalg.api.ndarray.INDArray[]) data
                : new org.nd4j.linalg.api.ndarray.INDArray[] {(org.nd4j.linalg.api.ndarray.INDArray) data};
    }
}
