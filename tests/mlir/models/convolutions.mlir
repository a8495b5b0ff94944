#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @main(%arg0: tensor<1x2x6x6xf32>) -> tensor<1x3xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant 0xFF800000 : f32
    %cst_2 = arith.constant dense_resource<torch_tensor_3_torch.float32> : tensor<3xf32>
    %cst_3 = arith.constant dense_resource<torch_tensor_3_36_torch.float32> : tensor<3x36xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_4_torch.float32_4> : tensor<4xf32>
    %cst_5 = arith.constant dense_resource<torch_tensor_4_torch.float32_3> : tensor<4xf32>
    %cst_6 = arith.constant 1.000000e-05 : f64
    %cst_7 = arith.constant dense_resource<torch_tensor_4_torch.float32_2> : tensor<4xf32>
    %cst_8 = arith.constant dense_resource<torch_tensor_4_torch.float32_1> : tensor<4xf32>
    %cst_9 = arith.constant dense_resource<torch_tensor_4_2_3_3_torch.float32> : tensor<4x2x3x3xf32>
    %cst_10 = arith.constant dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<1x2x6x6xf32> to tensor<1x2x8x8xf32>
    %0 = tensor.empty() : tensor<1x4x6x6xf32>
    %broadcasted = linalg.broadcast ins(%cst_10 : tensor<4xf32>) outs(%0 : tensor<1x4x6x6xf32>) dimensions = [0, 2, 3] 
    %1 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %cst_9 : tensor<1x2x8x8xf32>, tensor<4x2x3x3xf32>) outs(%broadcasted : tensor<1x4x6x6xf32>) -> tensor<1x4x6x6xf32>
    %2 = tensor.empty() : tensor<4xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%cst_7 : tensor<4xf32>) outs(%2 : tensor<4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %20 = arith.truncf %cst_6 : f64 to f32
      %21 = arith.addf %in, %20 : f32
      linalg.yield %21 : f32
    } -> tensor<4xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%3 : tensor<4xf32>) outs(%2 : tensor<4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %20 = math.sqrt %in : f32
      linalg.yield %20 : f32
    } -> tensor<4xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%4 : tensor<4xf32>) outs(%2 : tensor<4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %20 = arith.cmpf one, %in, %cst : f32
      cf.assert %20, "unimplemented: tensor with zero element"
      %21 = arith.divf %cst_0, %in : f32
      linalg.yield %21 : f32
    } -> tensor<4xf32>
    %expanded = tensor.expand_shape %cst_8 [[0, 1, 2]] output_shape [4, 1, 1] : tensor<4xf32> into tensor<4x1x1xf32>
    %expanded_11 = tensor.expand_shape %5 [[0, 1, 2]] output_shape [4, 1, 1] : tensor<4xf32> into tensor<4x1x1xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%1, %expanded : tensor<1x4x6x6xf32>, tensor<4x1x1xf32>) outs(%0 : tensor<1x4x6x6xf32>) {
    ^bb0(%in: f32, %in_14: f32, %out: f32):
      %20 = arith.subf %in, %in_14 : f32
      linalg.yield %20 : f32
    } -> tensor<1x4x6x6xf32>
    %7 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%6, %expanded_11 : tensor<1x4x6x6xf32>, tensor<4x1x1xf32>) outs(%0 : tensor<1x4x6x6xf32>) {
    ^bb0(%in: f32, %in_14: f32, %out: f32):
      %20 = arith.mulf %in, %in_14 : f32
      linalg.yield %20 : f32
    } -> tensor<1x4x6x6xf32>
    %expanded_12 = tensor.expand_shape %cst_5 [[0, 1, 2]] output_shape [4, 1, 1] : tensor<4xf32> into tensor<4x1x1xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%7, %expanded_12 : tensor<1x4x6x6xf32>, tensor<4x1x1xf32>) outs(%0 : tensor<1x4x6x6xf32>) {
    ^bb0(%in: f32, %in_14: f32, %out: f32):
      %20 = arith.mulf %in, %in_14 : f32
      linalg.yield %20 : f32
    } -> tensor<1x4x6x6xf32>
    %expanded_13 = tensor.expand_shape %cst_4 [[0, 1, 2]] output_shape [4, 1, 1] : tensor<4xf32> into tensor<4x1x1xf32>
    %9 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%8, %expanded_13 : tensor<1x4x6x6xf32>, tensor<4x1x1xf32>) outs(%0 : tensor<1x4x6x6xf32>) {
    ^bb0(%in: f32, %in_14: f32, %out: f32):
      %20 = arith.addf %in, %in_14 : f32
      linalg.yield %20 : f32
    } -> tensor<1x4x6x6xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%9 : tensor<1x4x6x6xf32>) outs(%0 : tensor<1x4x6x6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %20 = arith.cmpf ugt, %in, %cst : f32
      %21 = arith.select %20, %in, %cst : f32
      linalg.yield %21 : f32
    } -> tensor<1x4x6x6xf32>
    %11 = tensor.empty() : tensor<1x4x3x3xf32>
    %12 = linalg.fill ins(%cst_1 : f32) outs(%11 : tensor<1x4x3x3xf32>) -> tensor<1x4x3x3xf32>
    %13 = tensor.empty() : tensor<2x2xf32>
    %14 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%10, %13 : tensor<1x4x6x6xf32>, tensor<2x2xf32>) outs(%12 : tensor<1x4x3x3xf32>) -> tensor<1x4x3x3xf32>
    %collapsed = tensor.collapse_shape %14 [[0], [1, 2, 3]] : tensor<1x4x3x3xf32> into tensor<1x36xf32>
    %15 = tensor.empty() : tensor<36x3xf32>
    %transposed = linalg.transpose ins(%cst_3 : tensor<3x36xf32>) outs(%15 : tensor<36x3xf32>) permutation = [1, 0] 
    %16 = tensor.empty() : tensor<1x3xf32>
    %17 = linalg.fill ins(%cst : f32) outs(%16 : tensor<1x3xf32>) -> tensor<1x3xf32>
    %18 = linalg.matmul ins(%collapsed, %transposed : tensor<1x36xf32>, tensor<36x3xf32>) outs(%17 : tensor<1x3xf32>) -> tensor<1x3xf32>
    %19 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%18, %cst_2 : tensor<1x3xf32>, tensor<3xf32>) outs(%16 : tensor<1x3xf32>) {
    ^bb0(%in: f32, %in_14: f32, %out: f32):
      %20 = arith.addf %in, %in_14 : f32
      linalg.yield %20 : f32
    } -> tensor<1x3xf32>
    return %19 : tensor<1x3xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_3_torch.float32: "0x04000000A0F7D5BCCCE9103E56A8E13B",
      torch_tensor_3_36_torch.float32: "0x040000002B4A1D3D0B10063DB86FFDBD7653E33C4362913D3E1C873DCBDDABBC12E90BBEC078D2BC6B186D3DE61679BD4E90813DB350E33D4E3AB2BD566FD73A18248D3D1606563CC018643CA07BAA3C522B06BE2B99563CF05CEC3D43CA193E769EC83D76F5B63C53689F3D3E0DA6BDF36D0DBE87C212BE3C422A3EBEACD83DEEF0EBBD4E8B853DC7E1003ED7992A3EE63A153E8339043EF6811CBD80936FBD2C200C3EB846BF3D4068CDBDAA6E193E0BEBA43DAB12BA3D8EF0D5BD60DB433D3B516FBDFE59053ECBADF5BCA6E2843D5683F23CFB39913D2BFD67BDA36CA63D5369EEBD062F1A3D80F1E6BD7C5E28BE0B0E09BE7ABC063E6BACB83D461F203E86B9083EC06918BEBEEFE8BD369DDCBC43ACDDBD4B05ED3D7C0601BE7B89A6BD2EE124BE5ECAC1BD975E0C3E2CBC0B3EDB56F43DC2C6033E27C1173E40CE2EBDF82F963D580D183EC6D6613D879C2A3E7609B13D7630D43D90ED6EBDF8C7A33DC0E29C3C5B0823BDB869C0BD1E87BFBD225303BEBE25E53D1EAAF23D6B649BBC5B86C5BDC2E8033E6647DA3D40FB4A3CD027A1BDD0D91C3EC8958B3D928F01BE9757233E8C99013E66D378BDD0E1BF3D1EF1C1BD",
      torch_tensor_4_torch.float32_4: "0x0400000000000000000000000000000000000000",
      torch_tensor_4_torch.float32_3: "0x040000000000803F0000803F0000803F0000803F",
      torch_tensor_4_torch.float32_2: "0x04000000D2B7A23F649C193F688ECF3FFA3D373F",
      torch_tensor_4_torch.float32_1: "0x0400000048190AC05A3410BEA323763D737A20C0",
      torch_tensor_4_2_3_3_torch.float32: "0x04000000C60689BDB9F5A1BD0EF80EBDAAF6283B2713473E440CF13C022F583E73A4133E329718BE4880D83DA69D2ABE8F96CCBD78FA8D3DC6639F3D0A13353E08659BBDEED3C539C483F83DA06A69BE7A7F2E3ED49547BEE8E5543BF02324BD113CFEBD9A34FF3C9995473EA41B8DBD224B0FBE2887B2BD02396FBE66E5D93D01D5E7BD941121BE1E0C0BBE59C50A3E87A2FF3D973F393ED317AF3D5C35A1BD0CE586BD039C8E3DD467463E503F833D5965E4BD39EAE2BD943264BEA394503D4F7207BEA13057BE63A4533EC7BD1CBEBAA8DBBCB04B8A3DB90EF63BF96722BE871843BE1362403EDE351D3DC93C483EA6D3A1BDF12F8E3DB8C55CBD7BBC2BBC95FF12BE7941A33D7A9E983D19539FBBF52059BDEDC714BE1FE9263E6DAC33BEC4C0C53D",
      torch_tensor_4_torch.float32: "0x04000000D250A2BD67E5E8BD976F2D3D59C0FABD"
    }
  }
#-}
