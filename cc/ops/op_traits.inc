// The table of op traits: {traits, ops}. Each op stands in one row. The planner reads it too, through
// tf_xla_ops/_planner/traits.py.
//
// A row says that the op's shape function is right, that the sizes of its results follow from those
// of its operands and from its compile-time constant inputs, and that it has no effect and touches
// no variable, except as its traits say. An op without a row is `unlisted` and `dynamic`, and if it
// has state, a function or a handle, also `effect=state` and `foreign`.
//
// What an op does:
//   effect=random    It draws numbers; its order among other effects does not matter.
//   effect=reads     It reads the variables that it is given.
//   effect=writes    It changes them.
//   effect=state     It uses other state, such as a table.
//   effect=visible   The world outside can see it happen.
//   gathers          It reads some rows of a variable, which its CPU kernel does in place.
//   foreign          It runs code that the graph does not show, which may touch any variable.
//   waits            It waits for another thread, which may touch any variable meanwhile.
//   python=...       It calls Python, so it cannot be saved: on `numpy` arrays, on `eager` tensors,
//                    or by the plugin's `own` path.
//   control=...      A loop, a branch or a call.
//   check=...        It exists to fail: on a false `condition`, or on values that are not `finite`.
//   route=...        A transfer op, and the queue that it uses. It `sends` or receives.
//   reduction=...    How it combines elements.
//   segments=...     The family of a segment op.
//   change=...       What an in-place op does to a row.
//
// Sizes:
//   dynamic          The size of a result may depend on the values of its operands.
//   mask             Its result has room for every element of a mask, of which few may be hits.
//   declared         Only its caller knows the shapes of its results.
//   sets_list_item   XLA needs all items of its list to have one shape.
//   shape_query      It reads only its operand's shape.
//   padding=...      The rule in cc/lowering/padding that lowers it for sizes known only at run time.
//                    With `own` its lowering in the plugin does that, and with `stock` XLA's does.
//                    Without this trait the op needs exact sizes. tests/planner/test_padding.py
//                    tests every op that has it.
//
// How it is lowered on a CPU; see cc/lowering/rules/rules.h:
//   checks=...       The rule that adds the CPU kernel's checks of values.
//   better=...       The rule that has a kernel of the plugin's own, or better HLO.
//   plain            For float32, cc/lowering/rules/plain.cc lowers it in less time than TensorFlow.
//   step=...         What the op adds to the epilogue of a convolution before it.
//   depthwise        Its filter has an axis for channels and one for their multiplier.
//   kernel=...       TensorFlow's kernel runs in place: `always`, or if an operand or a result has
//                    more elements than this. python/benchmarks/op_sweep.py shows where XLA loses.
//                    If cc/ops/*_stand_ins.cc has a kernel for the op, that runs in its place.
//                    `threaded` is always, and on all threads even for small operands: the numbers
//                    that the kernel draws depend on how it shares out its work.
//   slow=...         For these dtypes, whatever `only` says, the row has kernel=8192.
//   only=...         The row's rules are only for `integers`, `complex` numbers or `masks` made floats.
//   onednn           That is oneDNN's variant, where an uncompiled graph would get it.
//   rows=...         What limits the rows of that kernel's results: the number of `partitions`, or
//                    of the `boxes` that are asked for.
//
// Where it runs:
//   own              One of the plugin's ops, to which TF_XLA_OPS_KEEP_STOCK does not apply.
//   for_host         Its purpose is to reach the host, so that is no news to the user.
//   moves            It computes nothing, so it is no reason to compile a part.
//   stays            It is costly, or its CPU kernel takes less than XLA does, so it is never moved
//                    to the host only to save compilations.
//   wrong_for_complex
//                    XLA's result for complex numbers is not the CPU kernel's, so the host has them.
//   collective       It waits for other devices.
//   unchecked        Stock XLA lets its errors pass, so the plugin's name the way back.

// Control flow
{"control=loop", "While StatelessWhile XlaWhile"},
{"control=branch", "If StatelessIf Case StatelessCase XlaIf"},
{"control=call", "PartitionedCall StatefulPartitionedCall"},
{"own control=call effect=visible padding=own for_host moves", "TxoOutsideCall"},
{"moves", "Const NoOp _Arg FakeParam PlaceholderWithDefault DeviceIndex"},
{"", "ToBool"},

// Elementwise
{"padding=stock moves", "Identity IdentityN"},
{"padding=elementwise moves", "OnesLike PreventGradient SelectV2 Snapshot StopGradient ZerosLike"},
{"padding=elementwise moves only=masks better=mask_cast", "Cast"},
{"padding=elementwise", R"(
    Angle Asinh BitwiseAnd BitwiseOr BitwiseXor Ceil Complex ComplexAbs Conj Cosh Digamma
    DivNoNan Elu Equal Greater GreaterEqual Imag Invert IsFinite IsInf IsNan LeakyRelu Less
    LessEqual Lgamma Log LogicalAnd LogicalNot LogicalOr Maximum Minimum MulNoNan Neg NotEqual Real
    RealDiv Rint Round Selu Sign Sinh Softplus Softsign Square SquaredDifference Sub Xdivy)"},
{"padding=elementwise plain", "Abs Floor Reciprocal Sigmoid Tanh"},
{"padding=elementwise better=erfc", "Erfc"},
{"padding=elementwise kernel=8192", "Acos Asin Atan Atan2 Atanh Cos Sin Tan"},
{"padding=elementwise slow=float64", "Erf"},
{"padding=elementwise slow=complex64", "Acosh"},
{"padding=elementwise slow=float16", "Expm1"},
{"padding=elementwise slow=float16+complex64 plain", "Exp Sqrt"},
{"padding=elementwise slow=float64+complex64", "Xlogy"},
{"padding=elementwise slow=float16+float64+complex64 plain", "Rsqrt"},
{"padding=elementwise better=shift", "LeftShift RightShift"},
{"padding=elementwise only=complex kernel=always slow=float64", "Log1p Xlog1py"},
{"padding=elementwise better=epilogue step=relu6 plain", "Relu6"},
{"padding=elementwise better=epilogue step=relu plain", "Relu"},
{"padding=elementwise better=epilogue step=multiply", "Mul"},
{"padding=elementwise better=epilogue step=add", "Add AddV2"},
{"padding=elementwise checks=exponent only=integers better=power", "Pow"},
{"padding=elementwise checks=divisor only=integers", "Div FloorDiv FloorMod"},
{"padding=same_shape moves", "Select"},
{"padding=same_shape", "AddN LeakyReluGrad SigmoidGrad SoftplusGrad SoftsignGrad TanhGrad"},
{"padding=same_shape better=selu_gradient", "SeluGrad"},
{"padding=same_shape better=elu_gradient", "EluGrad"},
{"padding=same_shape better=relu6_gradient", "Relu6Grad"},
{"padding=same_shape better=relu_gradient", "ReluGrad"},
{"padding=same_shape wrong_for_complex better=clip", "ClipByValue"},
{"padding=same_shape wrong_for_complex better=zero_stays_zero", R"(
    SqrtGrad RsqrtGrad ReciprocalGrad)"},
{"padding=bias_add better=epilogue step=add plain", "BiasAdd"},
{"", R"(
    ApproximateEqual BesselI0 BesselI0e BesselI1 BesselI1e BiasAddV1 Cross Erfinv Inv Ndtri
    NextAfter PopulationCount)"},
{"kernel=always better=bucketize", "Bucketize"},
{"kernel=always", "Betainc Igamma IgammaGradA Igammac Polygamma RandomGammaGrad Zeta"},
{"only=integers kernel=always", "TruncateDiv TruncateMod"},
{"checks=divisor only=integers", "Mod"},

// Reductions and products
{"padding=reduce reduction=sum better=short_sum", "Sum"},
{"padding=reduce reduction=prod", "Prod"},
{"padding=reduce reduction=max", "Max Any"},
{"padding=reduce reduction=min", "Min All"},
{"padding=mean", "Mean"},
{"padding=l2_loss", "L2Loss"},
{"padding=bias_add_grad plain", "BiasAddGrad"},
{"padding=scan reduction=sum better=scan", "Cumsum"},
{"padding=scan reduction=prod better=scan", "Cumprod"},
{"padding=softmax better=log_softmax", "LogSoftmax"},
{"padding=softmax better=softmax", "Softmax"},
{"padding=cross_entropy", "SoftmaxCrossEntropyWithLogits"},
{"padding=cross_entropy checks=labels", "SparseSoftmaxCrossEntropyWithLogits"},
{"padding=matmul", "MatMul BatchMatMulV2 BatchMatMulV3"},
{"padding=einsum stays", "Einsum"},
{"padding=own unchecked reduction=max", "ArgMax"},
{"padding=own unchecked reduction=min", "ArgMin"},
{"", "EuclideanNorm"},
{"better=approximate_top_k", "ApproxTopK"},
{"kernel=always", "CumulativeLogsumexp InTopKV2"},
{"kernel=always better=upper_bound", "UpperBound"},
{"kernel=always better=lower_bound", "LowerBound"},
{"better=top_k kernel=256", "TopKV2"},

// Shapes
{"shape_query padding=stock moves", "Shape ShapeN Size Rank"},
{"padding=broadcast_args", "BroadcastArgs"},
{"padding=broadcast_gradient_args", "BroadcastGradientArgs"},
{"padding=broadcast_to moves", "BroadcastTo"},
{"padding=concat moves", "ConcatV2"},
{"padding=concat_offset", "ConcatOffset"},
{"padding=ensure_shape moves", "EnsureShape"},
{"padding=expand_dims moves", "ExpandDims"},
{"padding=fill moves", "Fill"},
{"padding=pack moves", "Pack"},
{"padding=range", "Range"},
{"padding=reshape moves", "Reshape"},
{"padding=squeeze moves", "Squeeze"},
{"padding=tile moves", "Tile"},
{"padding=transpose moves", "Transpose"},
{"padding=unpack moves", "Unpack"},
{"moves", "Concat Pad PadV2 Split SplitV"},
{"effect=random", "Empty"},
{"", R"(
    BatchToSpace BatchToSpaceND Bitcast DataFormatVecPermute DepthToSpace LinSpace MirrorPad
    MirrorPadGrad Reverse ReverseV2 SpaceToBatch SpaceToBatchND SpaceToDepth)"},
{"kernel=4096", "Roll Diag DiagPart"},
{"kernel=always", "ConjugateTranspose DataFormatDimMap InvertPermutation UnravelIndex"},
{"checks=lengths", "ReverseSequence"},

// Indexing
{"padding=slice moves", "Slice"},
{"padding=strided_slice moves", "StridedSlice"},
{"padding=strided_slice_grad", "StridedSliceGrad"},
{"padding=gather moves checks=gather better=take_rows", "GatherV2"},
{"padding=gather_nd moves checks=gather_nd better=take_rows_nd", "GatherNd"},
{"padding=one_hot", "OneHot"},
{"padding=scatter_nd checks=update_nd better=change_rows_nd", R"(
    TensorScatterAdd TensorScatterSub TensorScatterUpdate)"},
{"padding=scatter_nd checks=scatter_nd better=sum_rows", "ScatterNd"},
{"padding=own change=update", "InplaceUpdate"},
{"padding=own change=add", "InplaceAdd"},
{"padding=own change=sub", "InplaceSub"},
{"own padding=own", "GetItem TxoInplace TxoRowDot TxoWherePadded"},
{"own padding=own dynamic mask", "TxoWhere"},
{"padding=own dynamic", "Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2"},
{"padding=own dynamic mask", "Where"},
{"dynamic", "ListDiff"},
{"dynamic kernel=always rows=boxes", "NonMaxSuppressionV3 NonMaxSuppressionV4"},
{"dynamic kernel=always rows=partitions", "DynamicPartition"},
{"", "TensorStridedSliceUpdate"},
{"kernel=256", "DynamicStitch ParallelDynamicStitch"},
{"kernel=always", "SparseToDense"},
{"kernel=always better=bincount", "Bincount DenseBincount"},
{"checks=update_nd better=change_rows_nd", "TensorScatterMax TensorScatterMin"},
{"checks=gather better=take_rows", "Gather"},

// Segments
{"padding=own segments=unsorted reduction=sum unchecked", "UnsortedSegmentSum"},
{"padding=own segments=unsorted reduction=prod unchecked", "UnsortedSegmentProd"},
{"padding=own segments=unsorted reduction=max unchecked", "UnsortedSegmentMax"},
{"padding=own segments=unsorted reduction=min unchecked", "UnsortedSegmentMin"},
{"padding=own segments=sorted reduction=sum dynamic", "SegmentSum SparseSegmentSum"},
{"padding=own segments=sorted reduction=mean dynamic", "SegmentMean SparseSegmentMean"},
{"padding=own segments=sorted reduction=sqrtn dynamic", "SparseSegmentSqrtN"},
{"padding=own segments=sorted reduction=prod dynamic", "SegmentProd"},
{"padding=own segments=sorted reduction=max dynamic", "SegmentMax"},
{"padding=own segments=sorted reduction=min dynamic", "SegmentMin"},
{"padding=own reduction=sum", "SparseSegmentSumWithNumSegments SparseSegmentSumGrad"},
{"padding=own reduction=mean", "SparseSegmentMeanWithNumSegments SparseSegmentMeanGrad"},
{"padding=own reduction=sqrtn", "SparseSegmentSqrtNWithNumSegments SparseSegmentSqrtNGrad"},
{"padding=own reduction=sum dynamic", "SparseSegmentSumGradV2"},
{"padding=own reduction=mean dynamic", "SparseSegmentMeanGradV2"},
{"padding=own reduction=sqrtn dynamic", "SparseSegmentSqrtNGradV2"},
{"padding=own", "SparseTensorDenseMatMul"},
{"own padding=own segments=unsorted", "TxoSegmentReduce TxoSegmentSoftmax"},
{"own padding=own", "TxoRowIds"},
{"own dynamic for_host", "TxoSegmentRows"},
{"stays", "SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2"},

// Variables
{"effect=reads moves", "ReadVariableOp"},
{"effect=reads shape_query moves", "VariableShape"},
{"effect=reads gathers padding=gather moves checks=gather better=take_rows", "ResourceGather"},
{"effect=reads gathers", "ResourceGatherNd"},
{"effect=reads", "VarIsInitializedOp"},
{"effect=writes moves", "AssignVariableOp"},
{"effect=writes padding=scatter_rows checks=divide_rows", "ResourceScatterDiv"},
{"effect=writes padding=scatter_rows checks=update_rows", R"(
    ResourceScatterAdd ResourceScatterMul ResourceScatterSub)"},
{"effect=writes padding=scatter_rows checks=update_rows better=change_rows", R"(
    ResourceScatterMax ResourceScatterMin ResourceScatterUpdate)"},
{"effect=writes padding=scatter_nd checks=update_nd better=change_rows_nd", R"(
    ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdUpdate)"},
{"effect=writes", R"(
    AssignAddVariableOp AssignSubVariableOp DisableCopyOnRead ResourceCountUpTo
    ResourceScatterNdMax ResourceScatterNdMin ResourceStridedSliceAssign RngReadAndSkip RngSkip
    StatefulRandomBinomial StatefulStandardNormal)"},
{"effect=writes kernel=always better=uniform_with_state", "StatefulUniform"},
{"effect=writes kernel=always better=normal_with_state", "StatefulStandardNormalV2"},
{"effect=writes kernel=always better=truncated_normal_with_state", "StatefulTruncatedNormal"},
{"effect=writes kernel=always better=bits_with_state", "StatefulUniformFullInt"},
{"effect=writes kernel=always", "StatefulUniformInt"},
{"effect=writes stays", R"(
    ResourceApplyAdaMax ResourceApplyAdadelta ResourceApplyAdagrad ResourceApplyAdagradDA
    ResourceApplyAdagradV2 ResourceApplyAdam ResourceApplyAdamWithAmsgrad ResourceApplyAddSign
    ResourceApplyCenteredRMSProp ResourceApplyGradientDescent ResourceApplyKerasMomentum
    ResourceApplyMomentum ResourceApplyPowerSign ResourceApplyProximalGradientDescent
    ResourceApplyRMSProp ResourceSparseApplyAdadelta ResourceSparseApplyAdagrad
    ResourceSparseApplyAdagradDA ResourceSparseApplyAdagradV2 ResourceSparseApplyCenteredRMSProp
    ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2 ResourceSparseApplyKerasMomentum
    ResourceSparseApplyMomentum ResourceSparseApplyProximalAdagrad
    ResourceSparseApplyProximalGradientDescent ResourceSparseApplyRMSProp)"},
{"effect=writes stays checks=rates", "ResourceApplyProximalAdagrad"},
{"effect=writes stays", "ResourceApplyFtrl ResourceApplyFtrlV2"},

// Lists and optional values
{"", R"(
    EmptyTensorList OptionalFromValue OptionalHasValue OptionalNone TensorListConcatV2
    TensorListElementShape TensorListFromTensor TensorListLength TensorListPopBack
    TensorListPushBack TensorListReserve TensorListResize TensorListScatterIntoExistingList
    TensorListScatterV2 TensorListSplit TensorListStack)"},
{"checks=list_index", "TensorListGetItem TensorListGather"},
{"sets_list_item checks=list_index", "TensorListSetItem"},
{"unlisted dynamic", "OptionalGetValue"},
{"effect=state stays", R"(
    StackCloseV2 StackPopV2 StackPushV2 StackV2 TensorArrayCloseV3 TensorArrayConcatV3
    TensorArrayGradV3 TensorArraySizeV3 TensorArraySplitV3 TensorArrayV3)"},
{"effect=state stays checks=array_index", R"(
    TensorArrayReadV3 TensorArrayWriteV3 TensorArrayGatherV3 TensorArrayScatterV3)"},

// Random numbers
{"effect=random", "RandomGamma RandomPoisson RandomPoissonV2 StatelessRandomGetAlg"},
{"effect=random kernel=threaded", "Multinomial ParameterizedTruncatedNormal"},
{"effect=random kernel=always", "RandomShuffle RandomUniformInt"},
{"effect=random kernel=always better=truncated_normal", "TruncatedNormal"},
{"effect=random kernel=always better=normal", "RandomStandardNormal"},
{"effect=random kernel=always better=uniform", "RandomUniform"},
{"", R"(
    StatelessRandomBinomial StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomPoisson
    StatelessShuffle StochasticCastToInt)"},
{"better=key_and_counter kernel=always", R"(
    StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg)"},
{"kernel=threaded", "StatelessMultinomial StatelessParameterizedTruncatedNormal"},
{"kernel=always", R"(
    StatelessRandomNormal StatelessRandomUniform StatelessRandomUniformFullInt
    StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessTruncatedNormal)"},
{"kernel=always better=truncated_normal", "StatelessTruncatedNormalV2"},
{"kernel=always better=bits", "StatelessRandomUniformFullIntV2"},
{"kernel=always better=normal padding=random", "StatelessRandomNormalV2"},
{"kernel=always better=uniform padding=random", "StatelessRandomUniformV2"},

// Networks, images, signals and linear algebra
{"stays", R"(
    BatchMatMul Conv FusedBatchNorm FusedBatchNormGrad FusedBatchNormGradV2
    FusedBatchNormGradV3 FusedBatchNormV2 FusedBatchNormV3 SparseMatMul _FusedBatchNormEx
    _FusedConv2D _UnaryOpsComposition)"},
{"stays kernel=always better=matrices", R"(
    Cholesky LogMatrixDeterminant MatrixDeterminant MatrixInverse MatrixSolve MatrixTriangularSolve
    Qr SelfAdjointEigV2 Svd)"},
{"stays kernel=always", R"(
    FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsGradient
    FakeQuantWithMinMaxVarsPerChannel FakeQuantWithMinMaxVarsPerChannelGradient MaxPoolGradV2
    QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 TridiagonalSolve
    UniformDequantize UniformQuantize UniformQuantizedAdd UniformQuantizedClipByValue
    UniformQuantizedConvolution UniformQuantizedDot UniformRequantize)"},
{"stays kernel=always better=at_maxima", "MaxPool3DGradGrad MaxPoolGradGrad MaxPoolGradGradV2"},
{"stays kernel=always better=max_pool_3d_gradient", "MaxPool3DGrad"},
{"stays kernel=always better=max_pool_3d", "MaxPool3D"},
{"stays kernel=256", "LRN LRNGrad"},
{"stays kernel=4096 onednn", "Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2"},
{"stays better=average_pool_3d_gradient", "AvgPool3DGrad"},
{"stays better=average_pool_3d", "AvgPool3D"},
{"stays better=average_pool_gradient", "AvgPoolGrad"},
{"stays better=average_pool", "AvgPool"},
{"stays better=max_pool_gradient kernel=always", "MaxPoolGrad"},
{"stays better=max_pool kernel=always", "MaxPool MaxPoolV2"},
{"stays depthwise better=convolve_filter kernel=always", "DepthwiseConv2dNativeBackpropFilter"},
{"stays depthwise better=convolve_input kernel=always", "DepthwiseConv2dNativeBackpropInput"},
{"stays depthwise better=convolve kernel=always", "DepthwiseConv2dNative"},
{"stays better=convolve_filter", "Conv2DBackpropFilter"},
{"stays better=convolve_input", "Conv2DBackpropInput"},
{"stays better=convolve", "Conv2D"},
{"stays", R"(
    FFT FFT2D FFT3D IFFT IFFT2D IFFT3D IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D
    TridiagonalMatMul)"},
{"", R"(
    BandedTriangularSolve Eig Lu MatrixDiag MatrixDiagV2 MatrixDiagV3 MatrixLogarithm
    MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 MatrixSolveLs MatrixSquareRoot NthElement
    HistogramFixedWidth)"},
{"kernel=4096", "MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3"},
{"checks=band", "MatrixBandPart"},
{"", R"(
    AdjustContrastv2 AdjustHue AdjustSaturation CombinedNonMaxSuppression CropAndResize
    CropAndResizeGradBoxes CropAndResizeGradImage Dilation2D Dilation2DBackpropFilter
    Dilation2DBackpropInput ExtractVolumePatches HSVToRGB ImageProjectiveTransformV2
    ImageProjectiveTransformV3 MaxPoolGradWithArgmax MaxPoolWithArgmax RGBToHSV ResizeArea
    ResizeBicubic ResizeNearestNeighborGrad ScaleAndTranslate ScaleAndTranslateGrad CTCLoss
    BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Dawsn Expint
    FresnelCos FresnelSin Spence)"},
{"kernel=always", "ExtractImagePatches ResizeBilinear ResizeBilinearGrad ResizeNearestNeighbor"},
{"stays", "Dequantize FakeQuantWithMinMaxArgs"},

// XLA's own ops
{"stays", R"(
    XlaAllReduce XlaBroadcastHelper XlaConcatND XlaConv XlaConvV2 XlaCustomCall XlaCustomCallV2 XlaDot
    XlaDotV2 XlaDynamicSlice XlaDynamicUpdateSlice XlaEinsum XlaGather XlaKeyValueSort
    XlaOptimizationBarrier XlaPad XlaReduce XlaReducePrecision XlaReduceScatter XlaReduceWindow
    XlaReplicaId XlaRngBitGenerator XlaScatter XlaSelectAndScatter XlaSelfAdjointEig XlaSetBound
    XlaSharding XlaSort XlaSplitND XlaSvd XlaVariadicReduce XlaVariadicReduceV2 XlaVariadicSort)"},
{"stays effect=state", "XlaCallModule XlaDequantize"},
{"stays dynamic padding=stock", "XlaSetDynamicDimensionSize"},
{"stays padding=stock", "XlaRemoveDynamicDimensionSize"},
{"stays effect=state collective", "CollectiveAssignGroupV2 CollectiveReduceV2"},

// Only a GPU has kernels for these, which a driver runs between compiled parts.
{"effect=state", R"(
    CudnnRNN CudnnRNNV2 CudnnRNNV3 CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3)"},

// Strings and tables
{"", R"(
    AsString DecodeBase64 EncodeBase64 EncodeJpeg EncodePng Fingerprint ReduceJoin RegexFullMatch
    RegexReplace SerializeTensor StaticRegexFullMatch StaticRegexReplace StringJoin StringLength
    StringLower StringStrip StringToHashBucket StringToHashBucketFast StringToHashBucketStrong
    StringToNumber StringUpper Substr DecodeCSV)"},
{"effect=state declared", "LookupTableFindV2"},
{"effect=state", R"(
    InitializeTableV2 LookupTableImportV2 LookupTableInsertV2 LookupTableRemoveV2 LookupTableSizeV2
    Timestamp)"},
{"effect=state dynamic", "LookupTableExportV2"},
{"effect=state foreign", "IteratorGetNext IteratorGetNextSync ReduceDataset"},

// Effects
{"for_host", "StringFormat"},
{"effect=visible for_host check=condition unchecked", "Assert"},
{"effect=visible for_host check=finite unchecked", "CheckNumerics CheckNumericsV2"},
{"effect=visible for_host", R"(
    FlushSummaryWriter Print PrintV2 WriteAudioSummary WriteHistogramSummary WriteImageSummary
    WriteRawProtoSummary WriteScalarSummary WriteSummary)"},
{"effect=visible foreign python=eager dynamic declared for_host", "EagerPyFunc"},
{"effect=visible foreign python=numpy dynamic declared for_host", "PyFunc"},
{"foreign python=numpy dynamic declared for_host", "PyFuncStateless"},
{"own effect=visible foreign python=own padding=own for_host", "TxoHostCompute"},
{"own foreign python=own padding=own for_host", "TxoPureHostCompute"},

// Transfers
{"own effect=visible waits route=handle sends padding=own for_host", "TxoSend"},
{"own effect=visible waits route=handle padding=own for_host", "TxoReceive"},
{"own effect=visible route=handle for_host", "TxoClose"},
{"own effect=visible route=handle dynamic for_host", "TxoDrain"},
{"own effect=visible route=name_if_open sends padding=own for_host", "TxoSendIfOpen"},
{"effect=visible waits route=name sends padding=own for_host", "XlaSendToHost"},
{"effect=visible waits route=name for_host", "XlaRecvFromHost"},
{"effect=visible waits route=infeed sends for_host", "InfeedEnqueue InfeedEnqueueTuple"},
{"effect=visible waits route=infeed for_host", "InfeedDequeue InfeedDequeueTuple"},
{"effect=visible waits route=outfeed sends padding=own for_host", "OutfeedEnqueue OutfeedEnqueueTuple"},
{"effect=visible waits route=outfeed for_host", "OutfeedDequeue OutfeedDequeueTuple OutfeedDequeueV2 OutfeedDequeueTupleV2"},
{"effect=visible waits route=to_host_compute for_host", "XlaHostCompute _XlaRecvAtHost _XlaRecvAtHostV2"},
{"effect=visible waits route=from_host_compute sends for_host", "_XlaSendFromHost _XlaSendFromHostV2"},

// What the passes in cc/passes add
{"own dynamic", "_TxoWithSize"},
{"own effect=state", "_TxoBegin _TxoEnd _TxoIfHealthy _TxoPadResults _TxoPoll _TxoRefresh _TxoToken"},
{"own effect=visible", "_TxoHostCall"},
{"own", "_TxoAtRunTime _TxoCarry _TxoPureHostCall"},
{"own effect=state", "_TxoCountTurn"},
