# Valid models and ops, with sizes that are not multiples of the SIMD width. A string value is the path of a case.
onnxruntime-matmul-softmax:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[7,131] a, float[131,53] b) => (float[7,53] y) {
      c = MatMul(a, b) d = Tanh(c) y = Softmax(d) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-convolution-pooling:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[1,3,29,31] x, float[17,3,3,3] w, float[17] b) => (float[1,17,1,1] y) {
      c = Conv(x, w, b) d = MaxPool<kernel_shape=[3,3]>(c) y = GlobalAveragePool(d) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-depthwise-transposed:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[1,5,13,11] x, float[5,1,3,3] w) => (float[1,1,13,11] y) {
      c = Conv<group=5>(x, w) y = ConvTranspose(c, w) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-lstm:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[9,3,13] x, float[1,28,13] w, float[1,28,7] r) => (float[9,1,3,7] y) {
      y = LSTM<hidden_size=7>(x, w, r) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-integer-matmul:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (uint8[5,37] a, int8[37,19] b) => (int32[5,19] y) {
      y = MatMulInteger(a, b) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-layer-norm-reduce:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[3,7,37] x, float[37] s) => (float[37,1,3] y) {
      a = LayerNormalization(x, s) b = Transpose(a) c = Erf(b) y = ReduceMax<axes=[1]>(c) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-gather-sort:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[11,23] x, int64[5] i, int64[1] k) => (float[5,1] y) {
      a = Gather(x, i) b, j = TopK(a, k) y = Sigmoid(b) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-gru:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[9,3,13] x, float[1,21,13] w, float[1,21,7] r) => (float[9,1,3,7] y) {
      y = GRU<hidden_size=7>(x, w, r) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-resize-pad:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[1,3,13,11] x) => (float[1,3,32,7] y) {
      s = Constant<value=float[4]{1,1,2.5,0.7}>() a = Resize<mode="cubic">(x, , s) y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(a) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-quantized-convolution:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[1,3,13,11] x, uint8[5,3,3,3] w) => (uint8[1,5,11,9] y) {
      q, s, z = DynamicQuantizeLinear(x) y = QLinearConv(q, s, z, w, s, z, s, z) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
onnxruntime-vector-products:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]> g (float[1,37] x, float[37,3] w, float[5,3] v) => (float[1,5] y) {
      a = Gemm(x, w) b = Gemm<transB=1>(a, v) y = LogSoftmax(b) }""")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    session.run(None, {x.name: np.ones(x.shape, x.type[7:-1].replace("float", "float32")) for x in session.get_inputs()})
dl4j-matrix-products:
  framework: dl4j
  version: 1.0.0-M2.1
  script: |
    for (DataType type : new DataType[] {DataType.FLOAT, DataType.DOUBLE})
        for (int size : new int[] {1, 3, 7, 33, 131}) {
            INDArray matrix = Nd4j.rand(type, size, size + 2);
            matrix.mmul(matrix.transpose()).mmul(Nd4j.rand(type, size, 1)).sumNumber();
        }
dl4j-reductions:
  framework: dl4j
  version: 1.0.0-M2.1
  script: |
    INDArray array = Nd4j.rand(new int[] {5, 37, 11});
    array.sum(1); array.std(0, 2); array.argMax(2); array.cumsum(1); array.norm2Number();
    Nd4j.sort(array.dup(), 1, true); Transforms.softmax(array); Nd4j.concat(1, array, array).permute(2, 0, 1).dup();
dl4j-samediff:
  framework: dl4j
  version: 1.0.0-M2.1
  script: |
    SameDiff graph = SameDiff.create();
    SDVariable weights = graph.var("weights", Nd4j.rand(13, 7));
    graph.nn().softmax(graph.constant(Nd4j.rand(5, 13)).mmul(weights)).std(true).markAsLoss();
    graph.calculateGradients(null, "weights");
dl4j-conv1d: repro_cases/001-conv1d-cpu-mirror/control
dl4j-mmap-workspace: repro_cases/002-mmap-workspace/control
dl4j-dense:
  model: tests/worker/frameworks/dl4j/models/dense.json
  inputs: []
  action: train
  steps: 3
dl4j-lstm:
  model: tests/worker/frameworks/dl4j/models/lstm.json
  inputs: [3x3x7]
  action: train
  steps: 3
dl4j-images-nchw:
  model: tests/worker/frameworks/dl4j/models/images-nchw.json
  inputs: [3x3x8x8]
  action: train
  steps: 3
dl4j-volumes:
  model: tests/worker/frameworks/dl4j/models/volumes.json
  inputs: [3x1x4x4x4]
  action: train
  steps: 3
dl4j-two-outputs:
  model: tests/worker/frameworks/dl4j/models/two-outputs.json
  inputs: []
  action: train
  steps: 3
pytorch-convolution:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    model = nn.Sequential(nn.Conv2d(3, 17, 3), nn.BatchNorm2d(17), nn.MaxPool2d(3), nn.Flatten(), nn.LazyLinear(7))
    for layout in (torch.contiguous_format, torch.channels_last):
        model(rand(5, 3, 29, 31).to(memory_format=layout)).sum().backward()
pytorch-other-convolutions:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    nn.Conv3d(3, 5, 3)(rand(2, 3, 7, 9, 11)).sum().backward()
    nn.ConvTranspose1d(7, 3, 5, stride=2)(rand(3, 7, 33)).sum().backward()
    nn.Conv2d(9, 9, 3, groups=9, dilation=2)(rand(2, 9, 19, 23)).sum().backward()
pytorch-recurrent:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    for layer in (nn.LSTM, nn.GRU, nn.RNN):
        layer(13, 37, 2, bidirectional=True)(rand(9, 3, 13))[0].sum().backward()
pytorch-transformer:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    model = nn.Sequential(nn.Embedding(101, 30), nn.TransformerEncoderLayer(30, 3, 57))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        nn.functional.cross_entropy(model(torch.randint(101, (11, 3)))[0], torch.tensor([0, 1, 29])).backward()
        optimizer.step()
pytorch-matrix-products:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.float16, torch.complex64, torch.int32):
        for size in (1, 2, 3, 5, 7, 17, 33, 131):
            matrix = torch.ones(size, size + 2, dtype=dtype)
            matrix @ matrix.T, matrix @ matrix[0], matrix[0] @ matrix[0]
pytorch-linear-algebra:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    for size in (3, 13, 37):
        matrix = rand(size, size) + size * torch.eye(size)
        for name in ("inv", "svd", "qr", "eig", "eigh", "det", "matrix_exp", "pinv"):
            getattr(torch.linalg, name)(matrix)
        torch.fft.irfft2(torch.fft.rfft2(matrix))
pytorch-elementwise-reductions:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    for dtype in (torch.float32, torch.float64, torch.bfloat16):
        for size in (1, 7, 33, 1001):
            for name in "exp log erf tanh sqrt sigmoid sum std argmax sort median unique nonzero".split():
                getattr(torch, name)(rand(size, dtype=dtype))
            rand(3, size, dtype=dtype).softmax(1).cumsum(0).T.contiguous().to(torch.uint8)
pytorch-resampling:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    for mode in ("nearest", "bilinear", "bicubic"):
        nn.functional.interpolate(rand(2, 3, 13, 11, requires_grad=True), (29, 7), mode=mode).sum().backward()
    nn.functional.interpolate(torch.ones(1, 3, 37, 41, dtype=torch.uint8), (13, 11), mode="bilinear", antialias=True)
    nn.functional.grid_sample(rand(2, 3, 13, 11), rand(2, 5, 7, 2) * 3 - 1, align_corners=True)
pytorch-quantized:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(37, 19)))(rand(5, 37))
    image = torch.quantize_per_tensor(rand(1, 3, 13, 11), 0.1, 0, torch.quint8)
    torch.ao.nn.quantized.Conv2d(3, 5, 3)(image).dequantize()
pytorch-sparse-embedding:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    matrix = (rand(37, 19) > 0.8).float()
    matrix.to_sparse() @ rand(19, 5), matrix.to_sparse_csr() @ rand(19, 5), matrix.to_sparse().to_dense()
    nn.EmbeddingBag(101, 13)(torch.randint(101, (7, 3))).sum().backward()
pytorch-data-loader:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    for (batch,) in torch.utils.data.DataLoader(torch.utils.data.TensorDataset(rand(50, 13)), 7, num_workers=2):
        nn.Linear(13, 3)(batch).sum().backward()
    torch.save(batch, "batch.pt")
    torch.jit.trace(nn.Linear(13, 3), batch)(torch.load("batch.pt"))
pytorch-numpy:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    from torch import nn, rand
    import numpy as np
    for dtype in ("float32", "float64", "complex64"):
        for size in (1, 3, 7, 33, 131):
            matrix = rand(size, size + 2).numpy().astype(dtype)
            matrix @ matrix.T, matrix @ matrix[0], np.linalg.svd(matrix), np.sort(matrix), np.exp(matrix).sum(0)
tensorflow-convolution:
  framework: tensorflow
  version: 2.18.0
  script: |
    import tensorflow as tf
    rand, layers = tf.random.uniform, tf.keras.layers
    model = tf.keras.Sequential([layers.Conv2D(17, 3), layers.BatchNormalization(), layers.MaxPool2D(3), layers.Flatten(), layers.Dense(7)])
    model.compile("adam", "mse")
    model.fit(rand([10, 29, 31, 3]), rand([10, 7]), batch_size=5, verbose=0)
tensorflow-recurrent-attention:
  framework: tensorflow
  version: 2.18.0
  script: |
    import tensorflow as tf
    rand, layers = tf.random.uniform, tf.keras.layers
    with tf.GradientTape() as tape:
        tape.watch(inputs := rand([3, 9, 13]))
        hidden = layers.LSTM(37, return_sequences=True)(inputs)
        outputs = layers.LayerNormalization()(layers.MultiHeadAttention(3, 5)(hidden, hidden))
    tape.gradient(outputs, inputs)
tensorflow-linear-algebra:
  framework: tensorflow
  version: 2.18.0
  script: |
    import tensorflow as tf
    rand, layers = tf.random.uniform, tf.keras.layers
    for dtype in (tf.float32, tf.float64):
        for size in (1, 3, 33, 301):
            matrix = rand([size, size], dtype=dtype) + size * tf.eye(size, dtype=dtype)
            matrix @ matrix, tf.linalg.inv(matrix), tf.linalg.qr(matrix), tf.signal.rfft(matrix), tf.nn.softmax(matrix)
tensorflow-images:
  framework: tensorflow
  version: 2.18.0
  script: |
    import tensorflow as tf
    rand, layers = tf.random.uniform, tf.keras.layers
    image = tf.io.decode_jpeg(tf.io.encode_jpeg(tf.cast(rand([37, 41, 3]) * 255, tf.uint8)))
    for method in ("bilinear", "bicubic", "area", "lanczos3"):
        resized = tf.image.resize(image[None], [13, 59], method)
    tf.nn.depthwise_conv2d(resized, rand([3, 3, 3, 2]), [1, 1, 1, 1], "SAME"), tf.image.adjust_hue(resized, 0.1)
tensorflow-strings-datasets:
  framework: tensorflow
  version: 2.18.0
  script: |
    import tensorflow as tf
    rand, layers = tf.random.uniform, tf.keras.layers
    words = tf.strings.split(["a bc def", "ghij"])
    tf.strings.to_hash_bucket_fast(words, 7).to_sparse(), tf.unique(words.flat_values)
    list(tf.data.Dataset.range(50).map(lambda index: index * 2, num_parallel_calls=2).shuffle(7).batch(9).prefetch(1))
tensorflow-xla:
  framework: tensorflow
  version: 2.18.0
  script: |
    import tensorflow as tf
    rand, layers = tf.random.uniform, tf.keras.layers
    tf.function(lambda matrix: tf.nn.softmax(matrix @ tf.transpose(matrix)), jit_compile=True)(rand([7, 37]))
jax-gradient:
  framework: jax
  version: 0.4.36
  script: |
    import jax
    import jax.numpy as jnp
    def compute_loss(weights):
        return jax.nn.logsumexp(jnp.tanh(jnp.ones((7, 37)) @ weights))
    jax.jit(jax.grad(compute_loss))(jax.random.normal(jax.random.key(0), (37, 19))).block_until_ready()
jax-convolution-scan:
  framework: jax
  version: 0.4.36
  script: |
    import jax
    import jax.numpy as jnp
    features = jax.lax.conv(jnp.ones((2, 3, 13, 11)), jnp.ones((5, 3, 3, 3)), (1, 1), "SAME")
    jax.lax.scan(lambda total, row: (total + row, jnp.sort(row)), features[0], features)[1].block_until_ready()
jax-linear-algebra:
  framework: jax
  version: 0.4.36
  script: |
    import jax
    import jax.numpy as jnp
    matrix = jnp.ones((37, 37)) + 37 * jnp.eye(37)
    print(jnp.linalg.inv(matrix).sum(), jnp.linalg.svd(matrix)[1][0], jnp.fft.fft(matrix)[jnp.array([0, 99])].sum())
