# Calls with an invalid argument, written before any checker ran on them, and kept whatever the outcome.
# A release may reject a call, so not all have a memory error.
pytorch-max-pool3d-backward-index:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten.max_pool3d_with_indices_backward(torch.rand(1, 1, 2, 2, 2), torch.rand(1, 1, 4, 4, 4), [2] * 3, [2] * 3, [0] * 3, [1] * 3, False, torch.full((1, 1, 2, 2, 2), 70))
pytorch-coo-to-dense-index:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.sparse_coo_tensor([[0, 10]], [1.0, 2.0], (8,)).to_dense()
pytorch-csr-product-column:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.sparse_csr_tensor([0, 1, 2], [0, 9], [1.0, 2.0], (2, 8)) @ torch.rand(8, 4)
pytorch-csr-to-coo-rows:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch._convert_indices_from_csr_to_coo(torch.tensor([0, 2, 9]), torch.tensor([0, 1, 2]))
pytorch-embedding-bag-offsets:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.embedding_bag(torch.rand(10, 3).double(), torch.tensor([1, 2, 3, 4]), torch.tensor([0, 9, 2]))
pytorch-segment-reduce-lengths:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.segment_reduce(torch.rand(10), "sum", lengths=torch.tensor([2, 12]), unsafe=True)
pytorch-layer-norm-backward-mean:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten.native_layer_norm_backward(torch.rand(12, 5), torch.rand(12, 5), [5], torch.rand(3, 1), torch.rand(3, 1), None, None, [True, False, False])
pytorch-batch-norm-backward-mean:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten.native_batch_norm_backward(torch.rand(2, 9, 4), torch.rand(2, 9, 4), None, None, None, torch.rand(3), torch.rand(3), True, 1e-5, [True, False, False])
pytorch-pdist-backward-gradient:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten._pdist_backward(torch.rand(4), torch.rand(6, 3), 2.0, torch.rand(4))
pytorch-ldl-solve-pivots:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.linalg.ldl_solve(torch.rand(4, 4), torch.tensor([1, 2, 3, 7], dtype=torch.int32), torch.rand(4, 1))
pytorch-cummax-output:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch._cummax_helper(torch.rand(30), torch.empty(20), torch.empty(20, dtype=torch.int64), 0)
pytorch-fused-sgd-gradient:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch._fused_sgd_([torch.rand(100)], [torch.rand(70)], [], weight_decay=0.0, momentum=0.0, lr=0.1, dampening=0.0, nesterov=False, maximize=False, is_first_step=True)
pytorch-ctc-loss-negative-label:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.nn.functional.ctc_loss(torch.rand(50, 1, 20).log_softmax(2), torch.tensor([[-5, 1]]), [50], [2])
pytorch-empty-storage:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    tensor = torch.rand(100)
    tensor.untyped_storage().resize_(0)
    tensor.add_(1)
pytorch-resized-numpy-array:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    import numpy
    array = numpy.ones(500)
    tensor = torch.from_numpy(array)
    array.resize(500_000, refcheck=False)
    tensor.sum()
pytorch-released-bytearray:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    data = bytearray(4000)
    tensor = torch.frombuffer(data, dtype=torch.float32)
    data.clear()
    tensor.sum()
pytorch-distant-pool-index:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten.adaptive_max_pool2d_backward(torch.rand(1, 1, 2, 2), torch.rand(1, 1, 9, 9), torch.full((1, 1, 2, 2), 2**40))
pytorch-weight-norm-backward-norms:
  framework: pytorch
  version: 2.5.1
  script: |
    import torch
    torch.ops.aten._weight_norm_interface_backward(torch.rand(12, 4), torch.rand(12, 4), torch.rand(12, 1), torch.rand(10, 1), 0)
tensorflow-sparse-dense-product-values:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.SparseDenseCwiseMul(sp_indices=[[0, 0], [0, 1], [1, 0], [1, 1]], sp_values=[1.0], sp_shape=[2, 2], dense=tf.ones([2, 2]))
tensorflow-average-pool3d-gradient:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.AvgPool3DGrad(orig_input_shape=[3, 4, 4, 4, 2], grad=tf.ones([1, 2, 2, 2, 2]), ksize=[1, 2, 2, 2, 1], strides=[1, 2, 2, 2, 1], padding="VALID")
tensorflow-fractional-pool-gradient:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.FractionalAvgPoolGrad(orig_input_tensor_shape=[1, 4, 4, 1], out_backprop=tf.ones([1, 4, 2, 1]), row_pooling_sequence=[0, 2], col_pooling_sequence=[0, 2, 4])
tensorflow-dilation-gradient:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.Dilation2DBackpropInput(input=tf.ones([1, 2, 2, 1]), filter=tf.ones([0, 0, 1]), out_backprop=tf.ones([1, 4, 4, 1]), strides=[1] * 4, rates=[1, 2, 2, 1], padding="VALID")
tensorflow-sparse-split-index:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.SparseSplit(split_dim=0, indices=[[0, 0], [9, 0]], values=[1.0, 2.0], shape=[4, 2], num_split=2)
tensorflow-dequantize-range:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.Dequantize(input=tf.cast(tf.ones([2, 20], tf.int32), tf.qint32), min_range=[0.0], max_range=[1.0], axis=1)
tensorflow-requantization-empty-range:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.RequantizationRange(input=tf.cast([1], tf.qint32), input_min=tf.zeros([0]), input_max=tf.zeros([0]))
tensorflow-edit-distance-index:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.EditDistance(hypothesis_indices=[[-9, 0]], hypothesis_values=[1], hypothesis_shape=[2, 1], truth_indices=[[0, 0]], truth_values=[1], truth_shape=[2, 1])
tensorflow-reverse-sequence-lengths:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.ReverseSequence(input=tf.ones([2, 3]), seq_lengths=[2, 9], seq_dim=1)
tensorflow-sparse-slice-gradient:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.SparseSliceGrad(backprop_val_grad=[1.0], input_indices=[[0, 0], [0, 1], [1, 1]], input_start=[0, 0], output_indices=[[0, 0], [0, 1], [1, 1]])
tensorflow-ragged-gather-splits:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.RaggedGather(params_nested_splits=[tf.constant([0, 2, 4], tf.int64)], params_dense_values=[1.0, 2.0], indices=[1], OUTPUT_RAGGED_RANK=1)
tensorflow-argmax-pool-gradient:
  framework: tensorflow
  version: 2.4.0
  build: cpu
  script: |
    import tensorflow as tf
    tf.raw_ops.MaxPoolGradWithArgmax(input=tf.ones([1, 4, 4, 1]), grad=tf.ones([1, 2, 2, 1]), argmax=tf.zeros([1, 1, 1, 1], tf.int64), ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")
onnxruntime-classifier-coefficients:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2, "com.microsoft": 1]> g (float[1,8] x) => (int64[1] y, float[1,3] z) { y, z = ai.onnx.ml.LinearClassifier<coefficients=[1.0,2.0,3.0], intercepts=[0.0,0.0,0.0], classlabels_ints=[0,1,2]>(x) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 8), "f")})
onnxruntime-svm-coefficients:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2, "com.microsoft": 1]> g (float[1,4] x) => (float[1,1] y) { y = ai.onnx.ml.SVMRegressor<n_supports=4, coefficients=[1.0,2.0,3.0], support_vectors=[1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0], rho=[0.0], kernel_type="RBF", kernel_params=[1.0,0.0,1.0]>(x) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 4), "f")})
onnxruntime-roi-align-batch-index:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2, "com.microsoft": 1]> g (float[1,1,6,6] x, float[1,4] r, int64[1] i) => (float[1,1,1,1] y) { y = RoiAlign(x, r, i) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 1, 6, 6), "f"), "r": np.float32([[0, 0, 3, 3]]), "i": np.int64([1])})
onnxruntime-max-unpool-index:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2, "com.microsoft": 1]> g (float[1,1,2,2] x, int64[1,1,2,2] i) => (float[1,1,4,4] y) { y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(x, i) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 1, 2, 2), "f"), "i": np.int64([[[[0, 1], [2, 20]]]])})
onnxruntime-transposed-convolution-bias:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2, "com.microsoft": 1]> g (float[1,2,4,4] x, float[2,12,3,3] w, float[N] b) => (float[1,12,6,6] y) { y = ConvTranspose(x, w, b) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 2, 4, 4), "f"), "w": np.ones((2, 12, 3, 3), "f"), "b": np.ones(10, "f")})
onnxruntime-layer-norm-scale:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2, "com.microsoft": 1]> g (float[2,40] x, float[N] s) => (float[2,40] y) { y = LayerNormalization(x, s) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((2, 40), "f"), "s": np.ones(30, "f")})
onnxruntime-crop-and-resize-batch-index:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2, "com.microsoft": 1]> g (float[1,1,6,6] x, float[1,4] r, int32[1] i, int32[2] c) => (float[1,1,2,2] y) { y = com.microsoft.CropAndResize(x, r, i, c) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 1, 6, 6), "f"), "r": np.float32([[0, 0, 1, 1]]), "i": np.int32([-1]), "c": np.int32([2, 2])})
onnxruntime-gather-nd-index:
  framework: onnxruntime
  version: 1.19.2
  script: |
    import onnxruntime, onnx.parser, numpy as np
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 2, "com.microsoft": 1]> g (float[4,4] x, int64[1,2] i) => (float[1] y) { y = GatherND(x, i) }')
    onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((4, 4), "f"), "i": np.int64([[5, 0]])})
dl4j-scatter-negative-index:
  framework: dl4j
  version: 1.0.0-M2.1
  script: |
    Nd4j.exec(DynamicCustomOp.builder("scatter_upd").addInputs(Nd4j.rand(20, 30), Nd4j.createFromArray(1, -1), Nd4j.rand(2, 30)).build());
dl4j-closed-array-view:
  framework: dl4j
  version: 1.0.0-M2.1
  script: |
    INDArray array = Nd4j.rand(40, 40);
    INDArray alias = Nd4j.create(Nd4j.createBuffer(array.data().addressPointer(), 1600, array.dataType()));
    array.close();
    alias.addi(1);
dl4j-confusion-matrix-label:
  framework: dl4j
  version: 1.0.0-M2.1
  script: |
    Nd4j.exec(DynamicCustomOp.builder("confusion_matrix").addInputs(Nd4j.createFromArray(0, 9), Nd4j.createFromArray(0, 1)).addIntegerArguments(4).build());
