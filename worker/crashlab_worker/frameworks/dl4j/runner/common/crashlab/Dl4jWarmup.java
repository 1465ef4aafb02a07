package crashlab;

import java.io.File;
import java.io.IOException;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.graph.MergeVertex;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.*;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.learning.config.Adam;
import org.nd4j.linalg.lossfunctions.LossFunctions.LossFunction;
import org.nd4j.shade.jackson.databind.ObjectMapper;

/**
 * DL4J's warm-up jobs. The models use double precision, which bypasses oneDNN: its first use terminates the process on
 * some hosts, and that must happen only in a case that uses it.
 */
public final class Dl4jWarmup {
    private static final int ROUND_COUNT = 3;
    private static final String SCRIPT = "import org.deeplearning4j.nn.conf.*; import org.nd4j.linalg.factory.Nd4j;"
            + " public class Repro { public static void main(String[] args) {"
            + " Runnable build = () -> new NeuralNetConfiguration.Builder().seed(1).list(); build.run();"
            + " for (int size : new int[] {2}) { String text = Nd4j.rand(size, size).addi(1) + \"\"; } } }";
    // Config classes that the warm-up models do not contain, relative to org.deeplearning4j.nn.conf.
    private static final String[] EXTRA_CONFIG_CLASSES = {
        "layers.Convolution1DLayer", "layers.Convolution3D", "layers.Subsampling1DLayer", "layers.Subsampling3DLayer",
        "layers.EmbeddingSequenceLayer", "layers.GravesLSTM", "layers.recurrent.SimpleRnn", "layers.LossLayer",
        "layers.recurrent.LastTimeStep", "layers.convolutional.Cropping1D", "layers.Deconvolution2D",
        "graph.ElementWiseVertex", "preprocessor.RnnToFeedForwardPreProcessor",
    };

    /**
     * The installation step: unpacks the native libraries and runs each job once. The arguments are the toolchain's
     * directory, its subdirectory for the libraries, the platform, and whether this machine can start the backend.
     */
    public static void main(String[] arguments) throws Exception {
        Runner.plugin = new Dl4jPlugin();
        NativeLibraries.unpackLibraries(arguments[2], new File(arguments[0], arguments[1]));
        if (Boolean.parseBoolean(arguments[3])) {
            Nd4jStartup.startBackend();
            try (Warmup warmup = new Warmup(true)) {
                runModelsAndOp(warmup);
                warmup.runScript(SCRIPT);
            }
        }
    }

    static void runRounds(Warmup warmup) throws IOException {
        for (int round = 0; round < ROUND_COUNT; round++) {
            if (warmup.isForScripts) {
                warmup.runScript(SCRIPT);
            }
            if (!warmup.isForScripts || round == 0) {
                runModelsAndOp(warmup);
            }
        }
        // 200 time steps make enough calls for the JIT to compile ND4J's op dispatch, which every model uses.
        trainModel(warmup, "network", "[2, 3, 200]", buildRecurrentConfig());
    }

    private static void runModelsAndOp(Warmup warmup) throws IOException {
        trainModel(warmup, "network", "[2, 1, 6, 6]", buildConvolutionalConfig());
        trainModel(warmup, "network", "[2, 3, 4]", buildRecurrentConfig());
        trainModel(warmup, "graph", "[2, 1]", buildGraphConfig());
        loadExtraSerializers();
        // OpTask is compiled only for releases that have custom ops.
        if (Dl4jWarmup.class.getResource("OpTask.class") != null) {
            String matrix = "{'shape': [2, 2], 'dtype': 'DOUBLE', 'range': [0, 1]}";
            warmup.runJob("'task_class': 'crashlab.OpTask', 'action': 'infer', 'name': 'add',"
                    + " 'inputs': [" + matrix + ", " + matrix + "], 'outputs': [" + matrix + "]");
        }
    }

    private static void loadExtraSerializers() {
        ObjectMapper mapper = NeuralNetConfiguration.mapper();
        for (String name : EXTRA_CONFIG_CLASSES) {
            try {
                Class<?> configClass = Class.forName("org.deeplearning4j.nn.conf." + name);
                mapper.canDeserialize(mapper.constructType(configClass));
                mapper.canSerialize(configClass);
            } catch (ClassNotFoundException ignored) {
                // The class was added in a later release.
            }
        }
    }

    private static void trainModel(Warmup warmup, String modelKind, String shape, String config) throws IOException {
        warmup.runJob("'task_class': 'crashlab.ModelTask', 'model_kind': '" + modelKind + "', 'action': 'train',"
                + " 'dtype': 'DOUBLE', 'config_file': '" + warmup.writeFile("model.json", config) + "',"
                + " 'label_formats': [{}], 'inputs': [{'shape': " + shape + ", 'range': [0, 2], 'is_integer': true}]");
    }

    private static String buildConvolutionalConfig() {
        return new NeuralNetConfiguration.Builder().updater(new Adam()).list()
                .layer(0, new ConvolutionLayer.Builder(3, 3).nOut(2).activation(Activation.RELU).build())
                .layer(1, new BatchNormalization.Builder().build())
                .layer(2, new SubsamplingLayer.Builder().kernelSize(2, 2).build())
                .layer(3, new DenseLayer.Builder().nOut(3).activation(Activation.TANH).dropOut(0.5).build())
                .layer(4, buildOutputLayer())
                .setInputType(InputType.convolutional(6, 6, 1)).build().toJson();
    }

    private static String buildRecurrentConfig() {
        return new NeuralNetConfiguration.Builder().list()
                .layer(0, new LSTM.Builder().nIn(3).nOut(2).activation(Activation.TANH).build())
                .layer(1, new RnnOutputLayer.Builder(LossFunction.MSE).nIn(2).nOut(2)
                        .activation(Activation.IDENTITY).build())
                .build().toJson();
    }

    private static String buildGraphConfig() {
        return new NeuralNetConfiguration.Builder().graphBuilder().addInputs("input")
                .addLayer("embedding", new EmbeddingLayer.Builder().nIn(4).nOut(2).build(), "input")
                .addLayer("relu", new ActivationLayer.Builder().activation(Activation.RELU).build(), "embedding")
                .addLayer("dropout", new DropoutLayer.Builder(0.5).build(), "relu")
                .addVertex("merge", new MergeVertex(), "embedding", "dropout")
                .addLayer("output", buildOutputLayer(), "merge")
                .setOutputs("output").setInputTypes(InputType.feedForward(4)).build().toJson();
    }

    private static Layer buildOutputLayer() {
        return new OutputLayer.Builder(LossFunction.MCXENT).nOut(2).activation(Activation.SOFTMAX).build();
    }
}
