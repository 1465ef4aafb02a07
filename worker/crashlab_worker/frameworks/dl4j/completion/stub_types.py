"""DL4J's types, the usage that implies each, and the values of those that need no data."""

from collections.abc import Mapping, Sequence

from crashlab_worker.runtimes.jvm.completion.stub_types import StubType

_BUILDER = "new NeuralNetConfiguration.Builder()"
_NETWORK_MEMBERS = (
    r"fit|output|init|score|summary|params|numParams|(?:set|add)Listeners|evaluate\w*|doEvaluation|feedForward"
    r"|rnn\w+|clone|save|getLayers?|get(?:Param|Updater|OutputLayer)|set(?:Params?|Input|Labels|LearningRate)"
    r"|paramTable|gradient|computeGradientAndScore|backpropGradient|pretrain\w*|clear|close"
)
_NETWORK_CONTEXTS = (
    r"(?:ModelSerializer\.writeModel|Parallel\w+\.Builder|TransferLearning\.Builder):0/\d"
    r"|EarlyStoppingTrainer:1/3"
)
_ARITHMETIC = r"r?(?:add|sub|mul|div)i?(?:(?:Row|Column)Vector)?"
_REDUCTIONS = r"(?:sum|mean|a?max|a?min|std|var|prod|norm[12]|normmax)(?:Number)?|argMax|cumsumi?"
NETWORK_DATA_CALLS = r"fit|output|outputSingle|feedForward|predict|rnnTimeStep|setInputs?|activate"

DL4J_TYPES = (
    StubType(
        "INDArray",
        members=rf"{_ARITHMETIC}|{_REDUCTIONS}|mmuli?|reshape|permutei?|transposei?|dup|castTo|shape\w*|assign|data"
        r"|get(?:Rows?|Columns?|Double|Float|Int|Long|Scalar)?|put\w*|rows|columns|rank|length|size|slices?|ravel"
        r"|tensorAlongDimension|to(?:Double|Float|Int|Long)\w+|distance[12]|squaredDistance|negi?|(?:n?eq|[gl]te?)i?"
        r"|broadcast|repeat|repmat|detach|leverage\w*|migrate|close|dataType|is[A-Z]\w+|stride|ordering|equalsWithEps",
        contexts=rf"(?:{_ARITHMETIC}|mmuli?|assign|distance[12]|setLabels|setParams|addInputs|addOutputs):\d/\d"
        rf"|(?:{NETWORK_DATA_CALLS}|init):0/\d|(?:fit|eval):1/2|eval:0/2|(?:Multi)?DataSet:\d/\d|put(?:Row|Column)?:1/2"
        r"|Transforms\.\w+:0/\d|Transforms\.\w*(?:Sim|Distance):1/2|Nd4j\.(?:concat|stack):[1-9]/\d|(?:var|constant):1/2"
        r"|Nd4j\.(?:hstack|vstack|toFlattened|pile|\w+Like|where|averageAndPropagate):\d/\d|Nd4j\.(?:gemm|matmul):[01]/\d"
        r"|Nd4j\.(?:argMax|sort\w*|tile|pad|diag|reverse|expandDims|squeeze|shuffle|pullRows|saveBinary|writeTxt):0/\d"
        r"|InvertMatrix\.\w+:0/\d|(?:Eigen|PCA)\.\w+:0/\d|=(?:Nd4j|Transforms)\.\w+|=(?:output|mmul|reshape|dup)",
        names=r"^(?:[abxyzw]\d?|arr\w*)$"
        r"|^(?!num|n_).*(?:array|matrix|tensor|features?|labels?|inputs?|mask|weights|params)$",
    ),
    StubType(
        "DataSetIterator",
        members=r"hasNext|next|reset|[sg]etPreProcessor|batch|totalOutcomes|inputColumns|getLabels",
        contexts=r"(?:fit|evaluate\w*|doEvaluation|pretrain|output|\w+Iterator|DataSetLossCalculator):0/\d"
        r"|EarlyStopping\w*Trainer:2/3",
        names=r"iter(?:ator)?\d?$|(?:^|[^l])it$|^dsi$|loader$|^(?:train|test)$",
    ),
    StubType(
        "MultiDataSetIterator",
        members=r"hasNext|next|reset|[sg]etPreProcessor",
        contexts=r"\w+MultiDataSetIterator:0/\d",
        names=r"multi\w*iter|^mdsi",
    ),
    StubType(
        "DataSet",
        members=r"get(?:Features|FeatureMatrix|Labels)(?:MaskArray)?|numExamples|shuffle|splitTestAndTrain|asList"
        r"|batchBy|normalize\w*|copy|sample|save|detach|numInputs|numOutcomes|set(?:Features|Labels)\w*|getRange",
        contexts=r"(?:fit|score|transform|preProcess):0/1|=next",
        names=r"^ds$|(?:set|data|batch)$",
    ),
    StubType(
        "MultiLayerNetwork",
        members=rf"{_NETWORK_MEMBERS}|predict|getLayerWiseConfigurations|activate\w*|getnLayers",
        contexts=_NETWORK_CONTEXTS,
        names=r"(?:model|net|network|classifier)\d?$",
    ),
    StubType(
        "ComputationGraph",
        members=rf"{_NETWORK_MEMBERS}|outputSingle|getConfiguration|getVert\w+|setInputs|getNum\w+Arrays",
        contexts=r"TransferLearning\.GraphBuilder:0/1|EarlyStoppingGraphTrainer:1/3",
        names=r"graph$|^cg$",
    ),
    StubType(
        "MultiLayerConfiguration",
        "toJson|clone|getConfs?",
        r"MultiLayerNetwork:0/\d",
        r"conf(?:ig|iguration)?$",
    ),
    StubType("ComputationGraphConfiguration", "toJson|clone", r"ComputationGraph:0/1"),
    StubType(
        "ComputationGraphConfiguration.GraphBuilder",
        members=r"addLayer|addVertex|addInputs|setOutputs|appendLayer|setInputTypes|build",
    ),
    StubType("NeuralNetConfiguration.ListBuilder", members=r"layer|setInputType|inputPreProcessor|build"),
    StubType(
        "NeuralNetConfiguration.Builder", members=r"list|graphBuilder|seed|updater|weightInit|activation|l2"
    ),
    StubType(
        "SameDiff",
        members=r"var|constant|placeHolder|math|nn|cnn|rnn|loss|linalg|random|image|mmul|sum|mean|concat|reshape"
        r"|output\w*|exec\w*|calculateGradients|getVariable|setLossVariables|setTrainingConfig|fit|grad|gather|stack",
        names=r"^sd\d?$|samediff",
    ),
    StubType(
        "SDVariable", members=rf"{_ARITHMETIC}|{_REDUCTIONS}|mmul|eval|getArr|name|getVarName|markAsLoss"
    ),
    StubType(
        "RecordReader",
        members=r"hasNext|next|reset|initialize|close",
        contexts=r"RecordReaderDataSetIterator(?:\.Builder)?:0/\d",
        names=r"reader$|^rr$",
    ),
    StubType(
        "Word2Vec",
        members=r"getWordVectors?(?:Matrix\w*|Mean)?|wordsNearest\w*|similarity|hasWord|vocab|getVocab|lookupTable",
        contexts=r"WordVectorSerializer\.write\w+:0/2",
        names=r"2vec$|w2v$|^vec$|wordvectors$",
    ),
    StubType("SentenceIterator", r"nextSentence|hasNext|reset|setPreProcessor", r"iterate:0/1"),
    StubType("TokenizerFactory", r"create|setTokenPreProcessor", r"tokenizerFactory:0/1"),
    StubType(
        "DataNormalization",
        r"fit|transform|revert\w*|fitLabel",
        r"setPreProcessor:0/1",
        r"normali[sz]er|scaler",
    ),
    StubType("Evaluation", r"eval|stats|accuracy|f1|precision|recall", names=r"^eval"),
    StubType(
        "WorkspaceConfiguration", contexts=r"(?:getAndActivateWorkspace|getWorkspaceForCurrentThread):0/2"
    ),
    StubType("Activation", contexts=r"(?:activation|gateActivationFunction):0/1"),
    StubType("WeightInit", contexts=r"weightInit:0/1"),
    StubType("IUpdater", contexts=r"(?:updater|biasUpdater):0/1"),
    StubType("LossFunctions.LossFunction", contexts=r"(?:lossFunction|\w*(?:Output|Loss)Layer\.Builder):0/1"),
    StubType("ConvolutionMode", contexts=r"convolutionMode:0/1"),
    StubType("WorkspaceMode", contexts=r"\w+WorkspaceMode:0/1"),
    StubType("OptimizationAlgorithm", contexts=r"optimizationAlgo:0/1"),
    StubType("GradientNormalization", contexts=r"gradientNormalization:0/1"),
    StubType("BackpropType", contexts=r"backpropType:0/1"),
    StubType("PoolingType", contexts=r"GlobalPoolingLayer\.Builder:0/1", names="poolingtype"),
    StubType(
        "DataType", contexts=r"(?:dataType|castTo|Nd4j\.setDefaultDataTypes):\d/\d", names=r"d(?:ata)?type$"
    ),
    StubType("Nd4jBackend", names="backend"),
)
# For each JDK type, a pattern of the DL4J usage contexts that imply the type.
JDK_TYPE_CONTEXTS = {
    "String": r"(?:addLayer|addVertex):(?!1/)\d+/\d+|(?:addInputs|setOutputs|name):\d+/\d+|layer:[2-9]/\d+"
    r"|(?:getWordVector\w*|wordsNearest|hasWord):0/\d|getAndActivateWorkspace:1/2",
    "File": r"(?:ModelSerializer\.restore\w+|\w+\.load|WordVectorSerializer\.(?:read|load)\w+|FileSplit"
    r"|Nd4j\.(?:createFromNpyFile|readBinary)|as(?:Matrix|RowVector)):0/\d",
    "int": r"Nd4j\.(?:create|zeros|ones|randn?):\d/\d|reshape:\d/\d"
    r"|(?:nIn|nOut|kernelSize|stride|padding|dilation|InputType\.\w+|NativeImageLoader):\d/\d"
    r"|RecordReaderDataSetIterator:[1-3]/\d|ImageRecordReader:[0-2]/\d",
    "int[]": r"(?:Nd4j\.(?:create|zeros|ones|randn?)|reshape):0/1|Nd4j\.create:1/2",
    "double[]": r"Nd4j\.(?:create|createFromArray):0/[12]",
    "boolean": r"(?:hasBias|miniBatch|pretrain|backprop|regularization):0/1",
    "double": r"(?:dropOut|learningRate|l1|l2|momentum|Adam|Sgd|Nesterovs|RmsProp|AdaGrad|DropoutLayer\.Builder):\d/\d",
}

# Alternative expressions for each type, valid in every release. The first two of a type accept the same data.
FIXED_VALUES: Mapping[str, Sequence[str]] = {
    "ComputationGraphConfiguration.GraphBuilder": [f"{_BUILDER}.graphBuilder()"],
    "GraphBuilder": [f"{_BUILDER}.graphBuilder()"],
    "NeuralNetConfiguration.ListBuilder": [f"{_BUILDER}.list()"],
    "ListBuilder": [f"{_BUILDER}.list()"],
    "NeuralNetConfiguration.Builder": [_BUILDER],
    "SameDiff": ["SameDiff.create()"],
    "Activation": ["Activation.RELU", "Activation.TANH"],
    "WeightInit": ["WeightInit.XAVIER", "WeightInit.RELU"],
    "IUpdater": ["new Sgd()", "new Adam()"],
    "Updater": ["Updater.SGD", "Updater.ADAM"],
    "LossFunctions.LossFunction": ["LossFunctions.LossFunction.MSE", "LossFunctions.LossFunction.L2"],
    "LossFunction": ["LossFunctions.LossFunction.MSE", "LossFunctions.LossFunction.L2"],
    "ConvolutionMode": ["ConvolutionMode.Same", "ConvolutionMode.Same", "ConvolutionMode.Truncate"],
    "WorkspaceMode": ["WorkspaceMode.SEPARATE", "WorkspaceMode.SEPARATE", "WorkspaceMode.NONE"],
    "OptimizationAlgorithm": ["OptimizationAlgorithm.STOCHASTIC_GRADIENT_DESCENT"],
    "GradientNormalization": ["GradientNormalization.None", "GradientNormalization.ClipL2PerLayer"],
    "BackpropType": ["BackpropType.Standard"],
    "PoolingType": ["PoolingType.MAX", "PoolingType.AVG"],
    "DataType": ["DataType.FLOAT", "DataType.FLOAT", "DataType.DOUBLE"],
    "Nd4jBackend": ["Nd4j.getBackend()"],
    "DataNormalization": ["new ImagePreProcessingScaler()"],
    "Evaluation": ["new Evaluation()"],
    "TokenizerFactory": ["new DefaultTokenizerFactory()"],
    "WorkspaceConfiguration": ["WorkspaceConfiguration.builder().initialSize(10_000_000).build()"],
    "NativeImageLoader": ["new NativeImageLoader()"],
}
