package crashlab;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.ComputationGraphConfiguration;
import org.deeplearning4j.nn.conf.MultiLayerConfiguration;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.deeplearning4j.util.ModelSerializer;

/** Builds a job's network from a DL4J config, a Keras config or a saved model. */
final class ModelLoader {
    private static final String KERAS_PACKAGE = "org.deeplearning4j.nn.modelimport.keras.";

    /** Returns the job's network. Throws InvalidCaseException if this release cannot load it, or alters its config. */
    static Network loadNetwork(Json job) throws Exception {
        Network network;
        try {
            network = new Network(buildModel(job));
            String dtype = job.get("dtype").asText();
            if (dtype != null && !dtype.equals(DataTypes.getDtype(network.model))) {
                network = new Network(DataTypes.convertModel(network.model, dtype));
            }
        } catch (Exception error) {
            throw ErrorClassifier.wrapUnlessFault("model", "this release cannot load the model", error);
        }
        if (!job.get("workspaces").isNull()) {
            network.setWorkspacesEnabled(job.get("workspaces").isTrue());
        }
        return network;
    }

    private static Model buildModel(Json job) throws Exception {
        String configJson = readFile(job.get("config_file").asText());
        String modelKind = job.get("model_kind").asText();
        boolean isGraph = modelKind.equals("graph") || modelKind.equals("keras-functional");
        Object config;
        if (modelKind.startsWith("keras")) {
            config = importKerasConfig(configJson, isGraph, job.get("keras_training_config").asText());
        } else if (isGraph) {
            ComputationGraphConfiguration graphConfig = ComputationGraphConfiguration.fromJson(configJson);
            ConfigRoundTripCheck.requireSameModel(Json.parse(configJson), Json.parse(graphConfig.toJson()));
            config = graphConfig;
        } else {
            MultiLayerConfiguration sequentialConfig = MultiLayerConfiguration.fromJson(configJson);
            ConfigRoundTripCheck.requireSameModel(Json.parse(configJson), Json.parse(sequentialConfig.toJson()));
            config = sequentialConfig;
        }
        if (!job.get("saved_model").isNull()) {
            File savedModel = new File(job.get("saved_model").asText());
            return isGraph
                    ? ModelSerializer.restoreComputationGraph(savedModel)
                    : ModelSerializer.restoreMultiLayerNetwork(savedModel);
        }
        Model model = isGraph
                ? new ComputationGraph((ComputationGraphConfiguration) config)
                : new MultiLayerNetwork((MultiLayerConfiguration) config);
        model.init();
        return model;
    }

    /** Converts a Keras config. It uses reflection, since the importer is installed only for Keras cases. */
    private static Object importKerasConfig(String configJson, boolean isGraph, String trainingJson) throws Exception {
        try {
            Object builder = createKerasBuilder();
            Class<?> builderClass = builder.getClass();
            builderClass.getMethod("modelJson", String.class).invoke(builder, configJson);
            builderClass.getMethod("enforceTrainingConfig", boolean.class).invoke(builder, trainingJson != null);
            if (trainingJson != null) {
                builderClass.getMethod("trainingJson", String.class).invoke(builder, trainingJson);
            }
            Object model = builderClass.getMethod(isGraph ? "buildModel" : "buildSequential").invoke(builder);
            String getter = isGraph ? "getComputationGraphConfiguration" : "getMultiLayerConfiguration";
            return model.getClass().getMethod(getter).invoke(model);
        } catch (InvocationTargetException wrapper) {
            throw wrapper.getCause() instanceof Exception ? (Exception) wrapper.getCause() : wrapper;
        }
    }

    private static Object createKerasBuilder() throws ReflectiveOperationException {
        try {
            Object model = Class.forName(KERAS_PACKAGE + "KerasModel").getConstructor().newInstance();
            return model.getClass().getMethod("modelBuilder").invoke(model);
        } catch (NoSuchMethodException error) {
            // Before 1.0.0, the builder is a nested class.
            return Class.forName(KERAS_PACKAGE + "KerasModel$ModelBuilder").getConstructor().newInstance();
        }
    }

    private static String readFile(String path) throws IOException {
        return new String(Files.readAllBytes(Paths.get(path)), StandardCharsets.UTF_8);
    }
}
