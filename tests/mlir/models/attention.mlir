#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d1)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map7 = affine_map<(d0, d1, d2, d3) -> ()>
#map8 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map9 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @main(%arg0: tensor<2x5x8xf32>) -> tensor<2x5x8xf32> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f64
    %cst_0 = arith.constant 0.000000e+00 : f32
    %c0_i8 = arith.constant 0 : i8
    %cst_1 = arith.constant 0xFF800000 : f32
    %cst_2 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_3 = arith.constant dense_resource<torch_tensor_8_torch.float32_2> : tensor<8xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_8_8_torch.float32> : tensor<8x8xf32>
    %cst_5 = arith.constant dense_resource<torch_tensor_24_torch.float32> : tensor<24xf32>
    %cst_6 = arith.constant dense_resource<torch_tensor_24_8_torch.float32> : tensor<24x8xf32>
    %cst_7 = arith.constant dense_resource<torch_tensor_8_torch.float32_1> : tensor<8xf32>
    %cst_8 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_9 = arith.constant 1.000000e-05 : f64
    %cst_10 = arith.constant 8.000000e+00 : f64
    %cst_11 = arith.constant 8.000000e+00 : f32
    %cst_12 = arith.constant 2.000000e+00 : f32
    %cst_13 = arith.constant dense_resource<torch_tensor_5_5_torch.uint8> : tensor<5x5xi8>
    %0 = tensor.empty() : tensor<2x5x8xf64>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x5x8xf32>) outs(%0 : tensor<2x5x8xf64>) {
    ^bb0(%in: f32, %out: f64):
      %58 = arith.extf %in : f32 to f64
      linalg.yield %58 : f64
    } -> tensor<2x5x8xf64>
    %2 = tensor.empty() : tensor<2x5x1xf64>
    %3 = linalg.fill ins(%cst : f64) outs(%2 : tensor<2x5x1xf64>) -> tensor<2x5x1xf64>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%1 : tensor<2x5x8xf64>) outs(%3 : tensor<2x5x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %58 = arith.addf %in, %out : f64
      linalg.yield %58 : f64
    } -> tensor<2x5x1xf64>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4 : tensor<2x5x1xf64>) outs(%2 : tensor<2x5x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %58 = arith.divf %in, %cst_10 : f64
      linalg.yield %58 : f64
    } -> tensor<2x5x1xf64>
    %6 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %5 : tensor<2x5x8xf64>, tensor<2x5x1xf64>) outs(%0 : tensor<2x5x8xf64>) {
    ^bb0(%in: f64, %in_33: f64, %out: f64):
      %58 = arith.subf %in, %in_33 : f64
      linalg.yield %58 : f64
    } -> tensor<2x5x8xf64>
    %7 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%6, %6 : tensor<2x5x8xf64>, tensor<2x5x8xf64>) outs(%0 : tensor<2x5x8xf64>) {
    ^bb0(%in: f64, %in_33: f64, %out: f64):
      %58 = arith.mulf %in, %in_33 : f64
      linalg.yield %58 : f64
    } -> tensor<2x5x8xf64>
    %8 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%7 : tensor<2x5x8xf64>) outs(%3 : tensor<2x5x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %58 = arith.addf %in, %out : f64
      linalg.yield %58 : f64
    } -> tensor<2x5x1xf64>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8 : tensor<2x5x1xf64>) outs(%2 : tensor<2x5x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %58 = arith.divf %in, %cst_10 : f64
      linalg.yield %58 : f64
    } -> tensor<2x5x1xf64>
    %10 = tensor.empty() : tensor<2x5x1xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%9 : tensor<2x5x1xf64>) outs(%10 : tensor<2x5x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %58 = arith.truncf %in : f64 to f32
      linalg.yield %58 : f32
    } -> tensor<2x5x1xf32>
    %12 = linalg.fill ins(%cst_0 : f32) outs(%10 : tensor<2x5x1xf32>) -> tensor<2x5x1xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0 : tensor<2x5x8xf32>) outs(%12 : tensor<2x5x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %58 = arith.addf %in, %out : f32
      linalg.yield %58 : f32
    } -> tensor<2x5x1xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%13 : tensor<2x5x1xf32>) outs(%10 : tensor<2x5x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %58 = arith.divf %in, %cst_11 : f32
      linalg.yield %58 : f32
    } -> tensor<2x5x1xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%11 : tensor<2x5x1xf32>) outs(%10 : tensor<2x5x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %58 = arith.truncf %cst_9 : f64 to f32
      %59 = arith.addf %in, %58 : f32
      linalg.yield %59 : f32
    } -> tensor<2x5x1xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%15 : tensor<2x5x1xf32>) outs(%10 : tensor<2x5x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %58 = math.rsqrt %in : f32
      linalg.yield %58 : f32
    } -> tensor<2x5x1xf32>
    %17 = tensor.empty() : tensor<2x5x8xf32>
    %18 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %14 : tensor<2x5x8xf32>, tensor<2x5x1xf32>) outs(%17 : tensor<2x5x8xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %58 = arith.subf %in, %in_33 : f32
      linalg.yield %58 : f32
    } -> tensor<2x5x8xf32>
    %19 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%18, %16 : tensor<2x5x8xf32>, tensor<2x5x1xf32>) outs(%17 : tensor<2x5x8xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %58 = arith.mulf %in, %in_33 : f32
      linalg.yield %58 : f32
    } -> tensor<2x5x8xf32>
    %20 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%19, %cst_8 : tensor<2x5x8xf32>, tensor<8xf32>) outs(%17 : tensor<2x5x8xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %58 = arith.mulf %in, %in_33 : f32
      linalg.yield %58 : f32
    } -> tensor<2x5x8xf32>
    %21 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%20, %cst_7 : tensor<2x5x8xf32>, tensor<8xf32>) outs(%17 : tensor<2x5x8xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %58 = arith.addf %in, %in_33 : f32
      linalg.yield %58 : f32
    } -> tensor<2x5x8xf32>
    %collapsed = tensor.collapse_shape %21 [[0, 1], [2]] : tensor<2x5x8xf32> into tensor<10x8xf32>
    %22 = tensor.empty() : tensor<8x24xf32>
    %transposed = linalg.transpose ins(%cst_6 : tensor<24x8xf32>) outs(%22 : tensor<8x24xf32>) permutation = [1, 0] 
    %23 = tensor.empty() : tensor<10x24xf32>
    %24 = linalg.fill ins(%cst_0 : f32) outs(%23 : tensor<10x24xf32>) -> tensor<10x24xf32>
    %25 = linalg.matmul ins(%collapsed, %transposed : tensor<10x8xf32>, tensor<8x24xf32>) outs(%24 : tensor<10x24xf32>) -> tensor<10x24xf32>
    %26 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%25, %cst_5 : tensor<10x24xf32>, tensor<24xf32>) outs(%23 : tensor<10x24xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %58 = arith.addf %in, %in_33 : f32
      linalg.yield %58 : f32
    } -> tensor<10x24xf32>
    %expanded = tensor.expand_shape %26 [[0, 1], [2]] output_shape [2, 5, 24] : tensor<10x24xf32> into tensor<2x5x24xf32>
    %extracted_slice = tensor.extract_slice %expanded[0, 0, 0] [2, 5, 8] [1, 1, 1] : tensor<2x5x24xf32> to tensor<2x5x8xf32>
    %extracted_slice_14 = tensor.extract_slice %expanded[0, 0, 8] [2, 5, 8] [1, 1, 1] : tensor<2x5x24xf32> to tensor<2x5x8xf32>
    %extracted_slice_15 = tensor.extract_slice %expanded[0, 0, 16] [2, 5, 8] [1, 1, 1] : tensor<2x5x24xf32> to tensor<2x5x8xf32>
    %expanded_16 = tensor.expand_shape %extracted_slice [[0], [1], [2, 3]] output_shape [2, 5, 2, 4] : tensor<2x5x8xf32> into tensor<2x5x2x4xf32>
    %27 = tensor.empty() : tensor<2x2x5x4xf32>
    %transposed_17 = linalg.transpose ins(%expanded_16 : tensor<2x5x2x4xf32>) outs(%27 : tensor<2x2x5x4xf32>) permutation = [0, 2, 1, 3] 
    %expanded_18 = tensor.expand_shape %extracted_slice_14 [[0], [1], [2, 3]] output_shape [2, 5, 2, 4] : tensor<2x5x8xf32> into tensor<2x5x2x4xf32>
    %expanded_19 = tensor.expand_shape %extracted_slice_15 [[0], [1], [2, 3]] output_shape [2, 5, 2, 4] : tensor<2x5x8xf32> into tensor<2x5x2x4xf32>
    %transposed_20 = linalg.transpose ins(%expanded_19 : tensor<2x5x2x4xf32>) outs(%27 : tensor<2x2x5x4xf32>) permutation = [0, 2, 1, 3] 
    %28 = tensor.empty() : tensor<2x2x4x5xf32>
    %transposed_21 = linalg.transpose ins(%expanded_18 : tensor<2x5x2x4xf32>) outs(%28 : tensor<2x2x4x5xf32>) permutation = [0, 2, 3, 1] 
    %collapsed_22 = tensor.collapse_shape %transposed_17 [[0, 1], [2], [3]] : tensor<2x2x5x4xf32> into tensor<4x5x4xf32>
    %collapsed_23 = tensor.collapse_shape %transposed_21 [[0, 1], [2], [3]] : tensor<2x2x4x5xf32> into tensor<4x4x5xf32>
    %29 = tensor.empty() : tensor<4x5x5xf32>
    %30 = linalg.fill ins(%cst_0 : f32) outs(%29 : tensor<4x5x5xf32>) -> tensor<4x5x5xf32>
    %31 = linalg.batch_matmul ins(%collapsed_22, %collapsed_23 : tensor<4x5x4xf32>, tensor<4x4x5xf32>) outs(%30 : tensor<4x5x5xf32>) -> tensor<4x5x5xf32>
    %expanded_24 = tensor.expand_shape %31 [[0, 1], [2], [3]] output_shape [2, 2, 5, 5] : tensor<4x5x5xf32> into tensor<2x2x5x5xf32>
    %32 = tensor.empty() : tensor<2x2x5x5xf32>
    %33 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_24 : tensor<2x2x5x5xf32>) outs(%32 : tensor<2x2x5x5xf32>) {
    ^bb0(%in: f32, %out: f32):
      %58 = arith.divf %in, %cst_12 : f32
      linalg.yield %58 : f32
    } -> tensor<2x2x5x5xf32>
    %34 = tensor.empty() : tensor<5x5xi1>
    %35 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%cst_13 : tensor<5x5xi8>) outs(%34 : tensor<5x5xi1>) {
    ^bb0(%in: i8, %out: i1):
      %58 = arith.cmpi ne, %in, %c0_i8 : i8
      linalg.yield %58 : i1
    } -> tensor<5x5xi1>
    %36 = linalg.generic {indexing_maps = [#map6, #map7, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%35, %cst_2, %33 : tensor<5x5xi1>, tensor<f32>, tensor<2x2x5x5xf32>) outs(%32 : tensor<2x2x5x5xf32>) {
    ^bb0(%in: i1, %in_33: f32, %in_34: f32, %out: f32):
      %58 = arith.select %in, %in_33, %in_34 : f32
      linalg.yield %58 : f32
    } -> tensor<2x2x5x5xf32>
    %37 = tensor.empty() : tensor<2x2x5xi64>
    %38 = linalg.fill ins(%c0_i64 : i64) outs(%37 : tensor<2x2x5xi64>) -> tensor<2x2x5xi64>
    %39 = tensor.empty() : tensor<2x2x5xf32>
    %40 = linalg.fill ins(%cst_1 : f32) outs(%39 : tensor<2x2x5xf32>) -> tensor<2x2x5xf32>
    %41:2 = linalg.generic {indexing_maps = [#map5, #map8, #map8], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%36 : tensor<2x2x5x5xf32>) outs(%40, %38 : tensor<2x2x5xf32>, tensor<2x2x5xi64>) {
    ^bb0(%in: f32, %out: f32, %out_33: i64):
      %58 = linalg.index 3 : index
      %59 = arith.index_cast %58 : index to i64
      %60 = arith.maximumf %in, %out : f32
      %61 = arith.cmpf ogt, %in, %out : f32
      %62 = arith.select %61, %59, %out_33 : i64
      linalg.yield %60, %62 : f32, i64
    } -> (tensor<2x2x5xf32>, tensor<2x2x5xi64>)
    %expanded_25 = tensor.expand_shape %41#0 [[0], [1], [2, 3]] output_shape [2, 2, 5, 1] : tensor<2x2x5xf32> into tensor<2x2x5x1xf32>
    %42 = linalg.generic {indexing_maps = [#map5, #map9, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%36, %expanded_25 : tensor<2x2x5x5xf32>, tensor<2x2x5x1xf32>) outs(%32 : tensor<2x2x5x5xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %58 = arith.subf %in, %in_33 : f32
      linalg.yield %58 : f32
    } -> tensor<2x2x5x5xf32>
    %43 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%42 : tensor<2x2x5x5xf32>) outs(%32 : tensor<2x2x5x5xf32>) {
    ^bb0(%in: f32, %out: f32):
      %58 = math.exp %in : f32
      linalg.yield %58 : f32
    } -> tensor<2x2x5x5xf32>
    %44 = tensor.empty() : tensor<2x2x5x1xf32>
    %45 = linalg.fill ins(%cst_0 : f32) outs(%44 : tensor<2x2x5x1xf32>) -> tensor<2x2x5x1xf32>
    %46 = linalg.generic {indexing_maps = [#map5, #map9], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%43 : tensor<2x2x5x5xf32>) outs(%45 : tensor<2x2x5x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %58 = arith.addf %in, %out : f32
      linalg.yield %58 : f32
    } -> tensor<2x2x5x1xf32>
    %47 = linalg.generic {indexing_maps = [#map5, #map9, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%43, %46 : tensor<2x2x5x5xf32>, tensor<2x2x5x1xf32>) outs(%32 : tensor<2x2x5x5xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %58 = arith.divf %in, %in_33 : f32
      linalg.yield %58 : f32
    } -> tensor<2x2x5x5xf32>
    %collapsed_26 = tensor.collapse_shape %47 [[0, 1], [2], [3]] : tensor<2x2x5x5xf32> into tensor<4x5x5xf32>
    %collapsed_27 = tensor.collapse_shape %transposed_20 [[0, 1], [2], [3]] : tensor<2x2x5x4xf32> into tensor<4x5x4xf32>
    %48 = tensor.empty() : tensor<4x5x4xf32>
    %49 = linalg.fill ins(%cst_0 : f32) outs(%48 : tensor<4x5x4xf32>) -> tensor<4x5x4xf32>
    %50 = linalg.batch_matmul ins(%collapsed_26, %collapsed_27 : tensor<4x5x5xf32>, tensor<4x5x4xf32>) outs(%49 : tensor<4x5x4xf32>) -> tensor<4x5x4xf32>
    %expanded_28 = tensor.expand_shape %50 [[0, 1], [2], [3]] output_shape [2, 2, 5, 4] : tensor<4x5x4xf32> into tensor<2x2x5x4xf32>
    %51 = tensor.empty() : tensor<2x5x2x4xf32>
    %transposed_29 = linalg.transpose ins(%expanded_28 : tensor<2x2x5x4xf32>) outs(%51 : tensor<2x5x2x4xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_30 = tensor.collapse_shape %transposed_29 [[0, 1], [2, 3]] : tensor<2x5x2x4xf32> into tensor<10x8xf32>
    %52 = tensor.empty() : tensor<8x8xf32>
    %transposed_31 = linalg.transpose ins(%cst_4 : tensor<8x8xf32>) outs(%52 : tensor<8x8xf32>) permutation = [1, 0] 
    %53 = tensor.empty() : tensor<10x8xf32>
    %54 = linalg.fill ins(%cst_0 : f32) outs(%53 : tensor<10x8xf32>) -> tensor<10x8xf32>
    %55 = linalg.matmul ins(%collapsed_30, %transposed_31 : tensor<10x8xf32>, tensor<8x8xf32>) outs(%54 : tensor<10x8xf32>) -> tensor<10x8xf32>
    %56 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%55, %cst_3 : tensor<10x8xf32>, tensor<8xf32>) outs(%53 : tensor<10x8xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %58 = arith.addf %in, %in_33 : f32
      linalg.yield %58 : f32
    } -> tensor<10x8xf32>
    %expanded_32 = tensor.expand_shape %56 [[0, 1], [2]] output_shape [2, 5, 8] : tensor<10x8xf32> into tensor<2x5x8xf32>
    %57 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %expanded_32 : tensor<2x5x8xf32>, tensor<2x5x8xf32>) outs(%17 : tensor<2x5x8xf32>) {
    ^bb0(%in: f32, %in_33: f32, %out: f32):
      %58 = arith.addf %in, %in_33 : f32
      linalg.yield %58 : f32
    } -> tensor<2x5x8xf32>
    return %57 : tensor<2x5x8xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_8_torch.float32_2: "0x040000001551FB3CB114A9BEC1257E3E8E3786BEF771A63D5171523D847229BEDA1EFC3D",
      torch_tensor_8_8_torch.float32: "0x040000006D5D633E981DBC3DDAF4E43DAA7E063D8CF9063E426CB0BDE10410BE4733A9BE595E88BE92E81C3E315E56BEFBC24F3D8A1EE73DE811CD3C49BA6ABE2A1DAD3E798652BE75E3943E9C0090BEFB2CAEBD10F0443E08EC13BE6310983EA62379BECF0398BE0B4023BE45186A3DB3ACA63E6CD62CBEAA79013E0288B5BD6C069DBDA81A853E95498CBE36D0193D743BAA3E7EFE46BDE18C8C3E0BFCDEBDB6B6913E021BAFBE9FB650BDFA5C7EBDA0A9EA3DA7090E3E5DFD8A3E37C157BDF2B465BC9BED773E77EAC3BD09B09E3EBC0C71BE60B41CBD41909BBC958B213E6784773EB98965BD94F895BE2963333E3298D83D416E113E77545FBEA901693E1074AB3E",
      torch_tensor_24_torch.float32: "0x040000003EAD3D3EF07927BEE34F32BE3058FDBC29320BBD9A028DBEF9E8963EFFB31FBEA66B003E99729D3E0295363E90074D3D86059A3E84AB423DE57F27BE843EAB3EFF5FAB3DFA9DB0BE8323CEBDE59B76BE91B59E3E22286FBDEE00A5BE5B12B6BC",
      torch_tensor_24_8_torch.float32: "0x04000000290580BEAF02F2BD1B8CC4BD03B28BBDDC960A3D7B69A73EC5119B3C83895FBEBF72943CC8972D3EF395333EC770A5BE739181BD068686BE077A1ABEAD70023E1C8C80BE5A94063E2FA5993ED3F6BD3C584B71BE88B601BECD1C9E3D8AFE89BE53DD333E8A57A4BE3F03AEBEADE3AFBE85E392BD5C72733EBC54ABBE0076963EE1D210BE1C12D43D8514843C853AA3BEE51F963EF6EF423EB4EEB33E06E8363E72F86EBE6713973E17A99B3C48AF2B3E862591BE8B43D0BD23BDB1BEE8020DBEBE349C3D24218EBE58CFE63D4658423ECCBD493DEA3B72BE0D598CBED063DFBD7AEB1E3E8C8EB23EC82E503E5D1323BD99DFFD3D6397B1BEDD9B9ABE1CEE283E6F104DBEDC2C2E3E22937FBE5B5233BE881A95BE30ED3C3E538F13BD0C508B3E3F0E603ED754483EA1443A3C68DEDFBDF56F9DBDEB75403D4D77333E00A47DBEEFEC973E3D751DBD32AF97BE44E243BE4B2BA03E0F8CA53EAEACA7BE63587F3E6370353E214C563EF83C993EF01E43BE64A5E43D8328143EC6F5D5BD9450F23DA653D0BDA2D55F3E0AE6C8BD6AF706BE2849B63DAE69003EBFE130BEB403003D79D0513E2E1610BD7E5CDC3D55A3AEBDF1C9FD3D1D2183BEA0E354BE74C437BED65BA63E73D6C2BD4B0E7DBAF7672FBEB6B5B43ED2CBB03EB98588BE36BF92BE1D3689BE6C7DDFBAF591B8BD89F86CBE6ADA01BEF1CC883D6F293DBE6171A03DDD0AA6BD406E2FBE97F4463D3AD8943E4FC474BE077D863C188205BEABA2B13E97BEABBE4589ADBEAC5FB23EE80E65BE91D28A3D1AF8F9BC2E8898BD98B8A1BDD70D663E4F6F8A3C393EB0BEB3BB55BE93D6F6BD0D2F363E95496ABECAAFAA3EF445A1BD4A0482BDD2D68D3EA3F6353EB486993E526B513ED5A6DBBDE23370BE877ED7BC83D1953EC303F3BD34DFA7BEF268143E9737B03EF721CEBD66E395BE0232A4BE0E74B53DC64EDBBC2DD336BEEE5B923DC57C093ED6F78F3E4A8A8C3EE2C358BDED9D9FBEC192A3BE1004A93E840A203EB9D01D3E2A9F9CBE73A0A73EC77CAB3E676FA33E88B498BE0C9B08BE41FF78BE496BAB3E8F8F1BBE574A25BE",
      torch_tensor_8_torch.float32_1: "0x040000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_8_torch.float32: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_5_5_torch.uint8: "0x0100000000010101010000010101000000010100000000010000000000"
    }
  }
#-}
