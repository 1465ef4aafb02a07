package crashlab;

import java.util.Locale;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.CustomOpDescriptor;
import org.nd4j.linalg.api.ops.DynamicCustomOp;
import org.nd4j.linalg.factory.Nd4j;

/** Executes one of libnd4j's custom ops with exactly the job's arguments. */
public final class OpTask implements Task {
    @Override
    public void run(Json job) throws Exception {
        Nd4jStartup.startBackend();
        Events.emitPhase("load");
        String name = resolveOpName(job);
        INDArray[] inputs = Tensors.createInputs(job, DataTypes.getDefaultDtype());
        String outputDtype = inputs.length == 0 ? DataTypes.getDefaultDtype() : DataTypes.getDtype(inputs[0]);
        INDArray[] outputs = Tensors.createArrays(job.get("outputs"), "op.outputs", outputDtype);
        if (job.get("action").asText().equals("load")) {
            return;
        }
        Events.emitLocation(name);
        StepLoop.runSteps(job, new StepLoop.Step() {
            @Override
            public void runStep(long stepIndex) throws Exception {
                Nd4j.getExecutioner().exec(buildOp(job, name, inputs, outputs));
                Nd4j.getExecutioner().commit();
            }
        });
    }

    /** Returns the op's registered name. Throws InvalidCaseException if it is unknown or has too few inputs. */
    private static String resolveOpName(Json job) {
        String name = job.get("name").asText();
        if (!Nd4j.getExecutioner().getCustomOperations().containsKey(name)) {
            name = name.toLowerCase(Locale.ROOT);
        }
        CustomOpDescriptor descriptor = Nd4j.getExecutioner().getCustomOperations().get(name);
        if (descriptor == null) {
            throw new InvalidCaseException("op.name", "this release has no op " + name + formatSuggestion(name));
        }
        int inputCount = job.get("inputs").items.size();
        if (inputCount < descriptor.getNumInputs()) {
            throw new InvalidCaseException(
                    "inputs", name + " takes at least " + descriptor.getNumInputs() + ", not " + inputCount);
        }
        return name;
    }

    /** Returns a clause that suggests the shortest op name that starts with `name`, ignoring underscores, or "". */
    private static String formatSuggestion(String name) {
        String prefix = name.replace("_", "");
        String suggestion = null;
        for (String candidate : Nd4j.getExecutioner().getCustomOperations().keySet()) {
            boolean isShorter = suggestion == null || candidate.length() < suggestion.length();
            if (isShorter && candidate.replace("_", "").startsWith(prefix)) {
                suggestion = candidate;
            }
        }
        return suggestion == null ? "" : "; did you mean '" + suggestion + "'?";
    }

    /** Builds the op without DynamicCustomOp.builder, whose checks reject some calls that DL4J's layers make. */
    private static DynamicCustomOp buildOp(Json job, String name, INDArray[] inputs, INDArray[] outputs)
            throws ReflectiveOperationException {
        DynamicCustomOp op = new DynamicCustomOp(name, inputs, outputs);
        for (Json argument : job.get("targs").items) {
            op.addTArgument(argument.asDouble());
        }
        boolean[] booleans = new boolean[job.get("bargs").items.size()];
        for (int index = 0; index < booleans.length; index++) {
            booleans[index] = job.get("bargs").items.get(index).isTrue();
        }
        DataTypes.addArguments(op, job.get("iargs").asLongArray(), booleans);
        return op;
    }
}
