import java.util.LinkedHashSet;
import java.util.Set;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.api.layers.IOutputLayer;
import org.deeplearning4j.nn.conf.ComputationGraphConfiguration;
import org.deeplearning4j.nn.conf.ConvolutionMode;
import org.deeplearning4j.nn.conf.MultiLayerConfiguration;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.BaseOutputLayer;
import org.deeplearning4j.nn.conf.layers.ConvolutionLayer;
import org.deeplearning4j.nn.conf.layers.DenseLayer;
import org.deeplearning4j.nn.conf.layers.GlobalPoolingLayer;
import org.deeplearning4j.nn.conf.layers.LSTM;
import org.deeplearning4j.nn.conf.layers.Layer;
import org.deeplearning4j.nn.conf.layers.OutputLayer;
import org.deeplearning4j.nn.conf.layers.RnnOutputLayer;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.deeplearning4j.util.ModelSerializer;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.lossfunctions.LossFunctions;

/** Builds the networks that the report does not define, and runs those that it does not run. */
final class StubNetworks {
    private static final long SEED = 1;
    private static final int HIDDEN_SIZE = 8;

    /** Returns a dense, recurrent or convolutional network, for an example of 1, 2 or 3 dimensions. */
    static MultiLayerNetwork createNetwork(int classCount, int... exampleShape) {
        MultiLayerNetwork network = new MultiLayerNetwork(createConfiguration(classCount, exampleShape));
        network.init();
        return network;
    }

    static ComputationGraph createGraph(int classCount, int... exampleShape) {
        ComputationGraph graph = new ComputationGraph(createGraphConfiguration(classCount, exampleShape));
        graph.init();
        return graph;
    }

    static MultiLayerConfiguration createConfiguration(int classCount, int... exampleShape) {
        return new NeuralNetConfiguration.Builder()
                .seed(SEED)
                .list()
                .layer(0, createHiddenLayer(exampleShape))
                .layer(1, createOutputLayer(classCount, exampleShape))
                .setInputType(getInputType(exampleShape))
                .build();
    }

    static ComputationGraphConfiguration createGraphConfiguration(int classCount, int... exampleShape) {
        return new NeuralNetConfiguration.Builder()
                .seed(SEED)
                .graphBuilder()
                .addInputs("input")
                .addLayer("hidden", createHiddenLayer(exampleShape), "input")
                .addLayer("output", createOutputLayer(classCount, exampleShape), "hidden")
                .setOutputs("output")
                .setInputTypes(getInputType(exampleShape))
                .build();
    }

    /** Returns a network that starts with `layer`, and that can be trained. */
    static MultiLayerNetwork createNetworkWithLayer(Layer layer, int... exampleShape) {
        NeuralNetConfiguration.ListBuilder layers = new NeuralNetConfiguration.Builder().seed(SEED).list();
        int index = 0;
        layers.layer(index++, layer);
        if (!(layer instanceof BaseOutputLayer)) {
            if (exampleShape.length > 1) {
                layers.layer(index++, new GlobalPoolingLayer.Builder().build());
            }
            layers.layer(index, createOutputLayer(2, new int[] {HIDDEN_SIZE}));
        }
        return new MultiLayerNetwork(layers.setInputType(getInputType(exampleShape)).build());
    }

    static String saveModel(String path, Model model) {
        return StubFiles.createFile(path, stream -> ModelSerializer.writeModel(model, stream, true));
    }

    static INDArray runInference(MultiLayerNetwork network, INDArray... features) {
        network.init(); // added call
        return network.output(features[0]); // added call
    }

    static INDArray[] runInference(ComputationGraph graph, INDArray... features) {
        graph.init(); // added call
        return graph.output(features); // added call
    }

    /** Fits `network` to its own output, which always has the shape that it expects of labels. */
    static void runTraining(MultiLayerNetwork network, INDArray... features) {
        INDArray labels = runInference(network, features);
        if (network.getOutputLayer() instanceof IOutputLayer) {
            network.fit(features[0], labels); // added call
        }
    }

    static void runTraining(ComputationGraph graph, INDArray... features) {
        INDArray[] labels = runInference(graph, features);
        if (graph.getOutputLayer(0) instanceof IOutputLayer) {
            graph.fit(features, labels); // added call
        }
    }

    /**
     * Builds `graph`. Undefined vertices become its inputs if it has none. Vertices without a consumer become its
     * outputs if it has none, and are otherwise removed.
     */
    static ComputationGraphConfiguration buildConnectedGraph(ComputationGraphConfiguration.GraphBuilder graph) {
        if (graph.getNetworkInputs().isEmpty()) {
            Set<String> undefinedVertices = new LinkedHashSet<>();
            graph.getVertexInputs().values().forEach(undefinedVertices::addAll);
            undefinedVertices.removeAll(graph.getVertices().keySet());
            graph.addInputs(undefinedVertices.toArray(new String[0]));
        }
        Set<String> unusedVertices = new LinkedHashSet<>(graph.getVertices().keySet());
        unusedVertices.removeAll(graph.getNetworkOutputs());
        graph.getVertexInputs().values().forEach(unusedVertices::removeAll);
        if (graph.getNetworkOutputs().isEmpty()) {
            return graph.setOutputs(unusedVertices.toArray(new String[0])).build(); // added call
        }
        graph.getVertices().keySet().removeAll(unusedVertices);
        graph.getVertexInputs().keySet().removeAll(unusedVertices);
        return unusedVertices.isEmpty() ? graph.build() : buildConnectedGraph(graph); // added call
    }

    static InputType getInputType(int... shape) {
        if (shape.length == 3) {
            return InputType.convolutional(shape[1], shape[2], shape[0]);
        }
        return shape.length == 2 ? InputType.recurrent(shape[0]) : InputType.feedForward(shape[0]);
    }

    private static Layer createHiddenLayer(int[] exampleShape) {
        if (exampleShape.length == 3) {
            return new ConvolutionLayer.Builder(3, 3)
                    .convolutionMode(ConvolutionMode.Same)
                    .nOut(HIDDEN_SIZE)
                    .build();
        }
        return exampleShape.length == 2
                ? new LSTM.Builder().nOut(HIDDEN_SIZE).activation(Activation.TANH).build()
                : new DenseLayer.Builder().nOut(HIDDEN_SIZE).build();
    }

    private static Layer createOutputLayer(int classCount, int[] exampleShape) {
        LossFunctions.LossFunction loss = LossFunctions.LossFunction.MSE;
        return exampleShape.length == 2
                ? new RnnOutputLayer.Builder(loss).nOut(classCount).build()
                : new OutputLayer.Builder(loss).nOut(classCount).build();
    }
}
