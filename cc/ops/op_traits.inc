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
//   declared         Only its caller knows the shapes of its results.
//   sets_list_item   XLA needs all items of its list to have one shape.
//   shape_query      It reads only its operand's shape.
//   padding=...      The rule in cc/lowering/padding that lowers it for sizes known only at run time.
//                    With `own` its lowering in the plugin does that, and with `stock` XLA's does.
//                    Without this trait the op needs exact sizes. tests/planner/test_padding.py
//                    tests every op that has it.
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
{"padding=elementwise moves", "Cast OnesLike PreventGradient SelectV2 Snapshot StopGradient ZerosLike"},
{"padding=elementwise", R"(
    Abs Acos Acosh Add AddV2 Angle Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil
    Complex ComplexAbs Conj Cos Cosh Digamma Div DivNoNan Elu Equal Erf Erfc Exp Expm1 Floor FloorDiv
    FloorMod Greater GreaterEqual Imag Invert IsFinite IsInf IsNan LeakyRelu LeftShift Less LessEqual
    Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul MulNoNan Neg NotEqual Pow
    Real RealDiv Reciprocal Relu Relu6 RightShift Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh
    Softplus Softsign Sqrt Square SquaredDifference Sub Tan Tanh Xdivy Xlog1py Xlogy)"},
{"padding=same_shape moves", "Select"},
{"padding=same_shape", R"(
    AddN EluGrad LeakyReluGrad Relu6Grad ReluGrad SeluGrad SigmoidGrad SoftplusGrad SoftsignGrad
    TanhGrad)"},
{"padding=same_shape wrong_for_complex", "ClipByValue ReciprocalGrad RsqrtGrad SqrtGrad"},
{"padding=bias_add", "BiasAdd"},
{"", R"(
    ApproximateEqual BesselI0 BesselI0e BesselI1 BesselI1e Betainc BiasAddV1 Bucketize Cross Erfinv
    Igamma IgammaGradA Igammac Inv Mod Ndtri NextAfter Polygamma PopulationCount RandomGammaGrad
    TruncateDiv TruncateMod Zeta)"},

// Reductions and products
{"padding=reduce reduction=sum", "Sum"},
{"padding=reduce reduction=prod", "Prod"},
{"padding=reduce reduction=max", "Max Any"},
{"padding=reduce reduction=min", "Min All"},
{"padding=mean", "Mean"},
{"padding=l2_loss", "L2Loss"},
{"padding=bias_add_grad", "BiasAddGrad"},
{"padding=scan reduction=sum", "Cumsum"},
{"padding=scan reduction=prod", "Cumprod"},
{"padding=softmax", "Softmax LogSoftmax"},
{"padding=cross_entropy", "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits"},
{"padding=matmul", "MatMul BatchMatMulV2 BatchMatMulV3"},
{"padding=own unchecked reduction=max", "ArgMax"},
{"padding=own unchecked reduction=min", "ArgMin"},
{"", "ApproxTopK CumulativeLogsumexp EuclideanNorm InTopKV2 LowerBound TopKV2 UpperBound"},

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
    BatchToSpace BatchToSpaceND Bitcast ConjugateTranspose DataFormatDimMap DataFormatVecPermute
    DepthToSpace Diag DiagPart InvertPermutation LinSpace MirrorPad MirrorPadGrad Reverse
    ReverseSequence ReverseV2 Roll SpaceToBatch SpaceToBatchND SpaceToDepth UnravelIndex)"},

// Indexing
{"padding=slice moves", "Slice"},
{"padding=strided_slice moves", "StridedSlice"},
{"padding=strided_slice_grad", "StridedSliceGrad"},
{"padding=gather moves", "GatherV2"},
{"padding=gather_nd moves", "GatherNd"},
{"padding=one_hot", "OneHot"},
{"padding=scatter_nd", "ScatterNd TensorScatterAdd TensorScatterSub TensorScatterUpdate"},
{"padding=own change=update", "InplaceUpdate"},
{"padding=own change=add", "InplaceAdd"},
{"padding=own change=sub", "InplaceSub"},
{"own padding=own", "GetItem TxoInplace TxoRowDot TxoWherePadded"},
{"own padding=own dynamic", "TxoWhere"},
{"padding=own dynamic", "Where Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2"},
{"dynamic", "DynamicPartition ListDiff NonMaxSuppressionV3 NonMaxSuppressionV4"},
{"", R"(
    Bincount DenseBincount DynamicStitch Gather ParallelDynamicStitch SparseToDense TensorScatterMax
    TensorScatterMin TensorStridedSliceUpdate)"},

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
{"own padding=own segments=unsorted", "TxoSegmentReduce"},
{"own dynamic for_host", "TxoSegmentRows"},
{"stays", "SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2"},

// Variables
{"effect=reads moves", "ReadVariableOp"},
{"effect=reads shape_query moves", "VariableShape"},
{"effect=reads gathers padding=gather moves", "ResourceGather"},
{"effect=reads gathers", "ResourceGatherNd"},
{"effect=reads", "VarIsInitializedOp"},
{"effect=writes moves", "AssignVariableOp"},
{"effect=writes padding=scatter_rows", R"(
    ResourceScatterAdd ResourceScatterDiv ResourceScatterMax ResourceScatterMin ResourceScatterMul
    ResourceScatterSub ResourceScatterUpdate)"},
{"effect=writes padding=scatter_nd", "ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdUpdate"},
{"effect=writes", R"(
    AssignAddVariableOp AssignSubVariableOp DisableCopyOnRead ResourceCountUpTo ResourceScatterNdMax
    ResourceScatterNdMin ResourceStridedSliceAssign RngReadAndSkip RngSkip StatefulRandomBinomial
    StatefulStandardNormal StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform
    StatefulUniformFullInt StatefulUniformInt)"},
{"effect=writes stays", R"(
    ResourceApplyAdaMax ResourceApplyAdadelta ResourceApplyAdagrad ResourceApplyAdagradDA
    ResourceApplyAdagradV2 ResourceApplyAdam ResourceApplyAdamWithAmsgrad ResourceApplyAddSign
    ResourceApplyCenteredRMSProp ResourceApplyFtrl ResourceApplyFtrlV2 ResourceApplyGradientDescent
    ResourceApplyKerasMomentum ResourceApplyMomentum ResourceApplyPowerSign
    ResourceApplyProximalAdagrad ResourceApplyProximalGradientDescent ResourceApplyRMSProp
    ResourceSparseApplyAdadelta ResourceSparseApplyAdagrad ResourceSparseApplyAdagradDA
    ResourceSparseApplyAdagradV2 ResourceSparseApplyCenteredRMSProp ResourceSparseApplyFtrl
    ResourceSparseApplyFtrlV2 ResourceSparseApplyKerasMomentum ResourceSparseApplyMomentum
    ResourceSparseApplyProximalAdagrad ResourceSparseApplyProximalGradientDescent
    ResourceSparseApplyRMSProp)"},

// Lists and optional values
{"", R"(
    EmptyTensorList OptionalFromValue OptionalHasValue OptionalNone TensorListConcatV2
    TensorListElementShape TensorListFromTensor TensorListGather TensorListGetItem TensorListLength
    TensorListPopBack TensorListPushBack TensorListReserve TensorListResize
    TensorListScatterIntoExistingList TensorListScatterV2 TensorListSplit
    TensorListStack)"},
{"sets_list_item", "TensorListSetItem"},
{"unlisted dynamic", "OptionalGetValue"},
{"effect=state stays", R"(
    StackCloseV2 StackPopV2 StackPushV2 StackV2 TensorArrayCloseV3 TensorArrayConcatV3
    TensorArrayGatherV3 TensorArrayGradV3 TensorArrayReadV3 TensorArrayScatterV3 TensorArraySizeV3
    TensorArraySplitV3 TensorArrayV3 TensorArrayWriteV3)"},

// Random numbers
{"effect=random", R"(
    Multinomial ParameterizedTruncatedNormal RandomGamma RandomPoisson RandomPoissonV2 RandomShuffle
    RandomStandardNormal RandomUniform RandomUniformInt StatelessRandomGetAlg TruncatedNormal)"},
{"", R"(
    StatelessMultinomial StatelessParameterizedTruncatedNormal StatelessRandomBinomial
    StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomGetKeyCounter
    StatelessRandomGetKeyCounterAlg StatelessRandomNormal StatelessRandomNormalV2
    StatelessRandomPoisson StatelessRandomUniform StatelessRandomUniformFullInt
    StatelessRandomUniformFullIntV2 StatelessRandomUniformInt StatelessRandomUniformIntV2
    StatelessShuffle StatelessTruncatedNormal StatelessTruncatedNormalV2 StochasticCastToInt)"},

// Networks, images, signals and linear algebra
{"stays", R"(
    AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad BatchMatMul Conv Conv2D Conv2DBackpropFilter
    Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2 DepthwiseConv2dNative
    DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput Einsum FusedBatchNorm
    FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 FusedBatchNormV2 FusedBatchNormV3 LRN
    LRNGrad MaxPool MaxPool3D MaxPool3DGrad MaxPool3DGradGrad MaxPoolGrad MaxPoolGradGrad
    MaxPoolGradGradV2 MaxPoolGradV2 MaxPoolV2 SparseMatMul _FusedBatchNormEx _FusedConv2D
    _UnaryOpsComposition)"},
{"stays", R"(
    FFT FFT2D FFT3D IFFT IFFT2D IFFT3D IRFFT IRFFT2D IRFFT3D RFFT RFFT2D RFFT3D Cholesky
    LogMatrixDeterminant MatrixDeterminant MatrixInverse MatrixSolve MatrixTriangularSolve Qr
    SelfAdjointEigV2 Svd TridiagonalMatMul TridiagonalSolve)"},
{"", R"(
    BandedTriangularSolve Eig Lu MatrixBandPart MatrixDiag MatrixDiagPart MatrixDiagPartV2
    MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3 MatrixLogarithm MatrixSetDiag MatrixSetDiagV2
    MatrixSetDiagV3 MatrixSolveLs MatrixSquareRoot NthElement HistogramFixedWidth)"},
{"", R"(
    AdjustContrastv2 AdjustHue AdjustSaturation CombinedNonMaxSuppression CropAndResize
    CropAndResizeGradBoxes CropAndResizeGradImage Dilation2D Dilation2DBackpropFilter
    Dilation2DBackpropInput ExtractImagePatches ExtractVolumePatches HSVToRGB
    ImageProjectiveTransformV2 ImageProjectiveTransformV3 MaxPoolGradWithArgmax MaxPoolWithArgmax
    RGBToHSV ResizeArea ResizeBicubic ResizeBilinear ResizeBilinearGrad
    ResizeNearestNeighbor ResizeNearestNeighborGrad ScaleAndTranslate ScaleAndTranslateGrad CTCLoss
    BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Dawsn Expint FresnelCos
    FresnelSin Spence)"},
{"stays", R"(
    Dequantize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars
    FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannel
    FakeQuantWithMinMaxVarsPerChannelGradient QuantizeAndDequantizeV2 QuantizeAndDequantizeV3
    QuantizeAndDequantizeV4 UniformDequantize UniformQuantize UniformQuantizedAdd
    UniformQuantizedClipByValue UniformQuantizedConvolution UniformQuantizedDot UniformRequantize)"},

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
{"own", "_TxoCarry _TxoPureHostCall"},
