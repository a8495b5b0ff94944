// Functions for test_frontend.py, which holds what each must compute.
#id = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!m = tensor<?x?xf32>
!v = tensor<?xf32>

func.func @matmul_adds_to_its_init(%a: !m, %b: !m, %c: !m) -> !m {
  %r = linalg.matmul ins(%a, %b : !m, !m) outs(%c : !m) -> !m
  return %r : !m
}

func.func @matmul_on_memrefs(%a: memref<5x7xi8>, %b: memref<7x?xi8>, %c: memref<5x?xi32>) {
  linalg.matmul ins(%a, %b : memref<5x7xi8>, memref<7x?xi8>) outs(%c : memref<5x?xi32>)
  return
}

func.func @named_softmax(%x: tensor<3x?x4xf32>) -> tensor<3x?x4xf32> {
  %r = linalg.softmax dimension(1) ins(%x : tensor<3x?x4xf32>) outs(%x : tensor<3x?x4xf32>) -> tensor<3x?x4xf32>
  return %r : tensor<3x?x4xf32>
}

func.func @convolution(%x: tensor<1x6x7x2xf32>, %w: tensor<2x3x2x4xf32>) -> tensor<1x3x3x4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1x3x3x4xf32>
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%x, %w : tensor<1x6x7x2xf32>, tensor<2x3x2x4xf32>) outs(%zeros : tensor<1x3x3x4xf32>) -> tensor<1x3x3x4xf32>
  return %r : tensor<1x3x3x4xf32>
}

func.func @named_operations(%x: tensor<3x5xf32>, %y: tensor<3xf32>) -> (tensor<5xf32>, tensor<f32>, f32) {
  %e = tensor.empty() : tensor<5x3xf32>
  %t = linalg.transpose ins(%x : tensor<3x5xf32>) outs(%e : tensor<5x3xf32>) permutation = [1, 0]
  %b = linalg.broadcast ins(%y : tensor<3xf32>) outs(%e : tensor<5x3xf32>) dimensions = [0]
  %s = linalg.sub ins(%t, %b : tensor<5x3xf32>, tensor<5x3xf32>) outs(%e : tensor<5x3xf32>) -> tensor<5x3xf32>
  %m = linalg.map { arith.mulf } ins(%s, %t : tensor<5x3xf32>, tensor<5x3xf32>) outs(%e : tensor<5x3xf32>)
  %n = arith.negf %m : tensor<5x3xf32>
  %start = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0]> : tensor<5xf32>
  %sums = linalg.reduce { arith.addf } ins(%n : tensor<5x3xf32>) outs(%start : tensor<5xf32>) dimensions = [1]
  %zero = arith.constant dense<0.0> : tensor<f32>
  %dot = linalg.dot ins(%y, %y : tensor<3xf32>, tensor<3xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
  %scalar = tensor.extract %dot[] : tensor<f32>
  return %sums, %dot, %scalar : tensor<5xf32>, tensor<f32>, f32
}

func.func @row_maxnum(%x: !m, %first: !v) -> !v {
  %r = linalg.generic {indexing_maps = [#id, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%first : !v) {
  ^bb0(%value: f32, %best: f32):
    %larger = arith.maxnumf %best, %value : f32
    linalg.yield %larger : f32
  } -> !v
  return %r : !v
}

func.func @row_argmax(%x: tensor<4x?xf32>) -> (tensor<4xf32>, tensor<4xi32>) {
  %lowest = arith.constant dense<0xFF800000> : tensor<4xf32>
  %none = arith.constant dense<-1> : tensor<4xi32>
  %r:2 = linalg.generic {indexing_maps = [#id, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x?xf32>) outs(%lowest, %none : tensor<4xf32>, tensor<4xi32>) {
  ^bb0(%value: f32, %best: f32, %at: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %value, %best : f32
    %new_best = arith.select %wins, %value, %best : f32
    %new_at = arith.select %wins, %here, %at : i32
    linalg.yield %new_best, %new_at : f32, i32
  } -> (tensor<4xf32>, tensor<4xi32>)
  return %r#0, %r#1 : tensor<4xf32>, tensor<4xi32>
}

func.func @reshapes(%x: tensor<?x4xf32>) -> (tensor<?x2xf32>, !v) {
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
  %n = arith.divui %rows, %c6 : index
  %split = tensor.expand_shape %x [[0, 1, 2], [3]] output_shape [2, %n, 3, 4] : tensor<?x4xf32> into tensor<2x?x3x4xf32>
  %part = tensor.extract_slice %split[1, 0, 2, 1] [1, %n, 1, 2] [1, 1, 1, 2] : tensor<2x?x3x4xf32> to tensor<?x2xf32>
  %twice = arith.addf %x, %x : tensor<?x4xf32>
  %flat = tensor.collapse_shape %twice [[0, 1]] : tensor<?x4xf32> into !v
  return %part, %flat : tensor<?x2xf32>, !v
}

func.func @pad_and_concat(%x: !v, %fill: f32) -> !v {
  %padded = tensor.pad %x low[2] high[1] {
  ^bb0(%i: index):
    tensor.yield %fill : f32
  } : !v to !v
  %joined = tensor.concat dim(0) %padded, %x : (!v, !v) -> !v
  return %joined : !v
}

func.func @tiled(%x: !v) -> !v {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %n = tensor.dim %x, %c0 : !v
  %empty = tensor.empty(%n) : !v
  %r = scf.for %i = %c0 to %n step %c4 iter_args(%out = %empty) -> !v {
    %size = affine.min affine_map<(i)[n] -> (4, n - i)>(%i)[%n]
    %from = tensor.extract_slice %x[%i] [%size] [1] : !v to !v
    %to = tensor.extract_slice %out[%i] [%size] [1] : !v to !v
    %tile = linalg.square ins(%from : !v) outs(%to : !v) -> !v
    %next = tensor.insert_slice %tile into %out[%i] [%size] [1] : !v into !v
    scf.yield %next : !v
  }
  return %r : !v
}

func.func @forall(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %r = scf.forall (%i) in (2) shared_outs(%out = %x) -> tensor<4x6xf32> {
    %row = tensor.extract_slice %x[%i, 0] [1, 6] [1, 1] : tensor<4x6xf32> to tensor<6xf32>
    %to = affine.apply affine_map<(i) -> (3 - i)>(%i)
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %row into %out[%to, 0] [1, 6] [1, 1] : tensor<6xf32> into tensor<4x6xf32>
    }
  }
  return %r : tensor<4x6xf32>
}

func.func private @square(%x: f32) -> f32 {
  %r = arith.mulf %x, %x : f32
  return %r : f32
}

func.func @affine_loops(%x: memref<?xf32>, %y: memref<?x3xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %x, %c0 : memref<?xf32>
  affine.parallel (%i, %j) = (0, 0) to (symbol(%n), 3) {
    affine.if affine_set<(i, j)[n] : (i - j >= 0, (i + n) mod 2 == 0)>(%i, %j)[%n] {
      %v = affine.load %x[(%i - %j) floordiv 2] : memref<?xf32>
      affine.store %v, %y[%i, %j] : memref<?x3xf32>
    }
  }
  %sum = affine.for %i = max affine_map<()[n] -> (0, n - 9)>()[%n] to %n step 2 iter_args(%total = %zero) -> f32 {
    %v = affine.load %x[%i] : memref<?xf32>
    %s = func.call @square(%v) : (f32) -> f32
    %more = arith.addf %total, %s : f32
    affine.yield %more : f32
  }
  return %sum : f32
}

func.func @nested_sum(%x: memref<?x?xf32, strided<[?, 1], offset: ?>>) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = memref.dim %x, %c0 : memref<?x?xf32, strided<[?, 1], offset: ?>>
  %columns = memref.dim %x, %c1 : memref<?x?xf32, strided<[?, 1], offset: ?>>
  %sum = scf.for %i = %c0 to %rows step %c1 iter_args(%outer = %zero) -> f32 {
    %row = scf.for %j = %c0 to %columns step %c1 iter_args(%inner = %outer) -> f32 {
      %v = memref.load %x[%i, %j] : memref<?x?xf32, strided<[?, 1], offset: ?>>
      %positive = arith.cmpf ogt, %v, %zero : f32
      %next = scf.if %positive -> f32 {
        %more = arith.addf %inner, %v : f32
        scf.yield %more : f32
      } else {
        scf.yield %inner : f32
      }
      scf.yield %next : f32
    }
    scf.yield %row : f32
  }
  return %sum : f32
}

func.func @swaps(%x: memref<2xi32>, %stop: i32, %step: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = memref.load %x[%c0] : memref<2xi32>
  %second = memref.load %x[%c1] : memref<2xi32>
  memref.store %second, %x[%c0] : memref<2xi32>
  memref.store %first, %x[%c1] : memref<2xi32>
  %zero = arith.constant 0 : i32
  %r:2 = scf.for %i = %zero to %stop step %step iter_args(%a = %zero, %b = %step) -> (i32, i32) : i32 {
    %sum = arith.addi %a, %i : i32
    scf.yield %b, %sum : i32, i32
  }
  return %r#0, %r#1 : i32, i32
}

func.func @divisors(%x: memref<?xi32>, %y: memref<?xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %n = memref.dim %x, %c0 : memref<?xi32>
  %total = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%zero) -> i32 {
    %p = memref.load %x[%i] : memref<?xi32>
    %q = memref.load %y[%i] : memref<?xi32>
    %r:2 = scf.while (%a = %p, %b = %q) : (i32, i32) -> (i32, i32) {
      %more = arith.cmpi ne, %b, %zero : i32
      scf.condition(%more) %a, %b : i32, i32
    } do {
    ^bb0(%a: i32, %b: i32):
      %rest = arith.remsi %a, %b : i32
      scf.yield %b, %rest : i32, i32
    }
    %term = scf.index_switch %i -> i32
    case 1 { scf.yield %zero : i32 }
    case 2 { scf.yield %q : i32 }
    default { scf.yield %r#0 : i32 }
    scf.reduce(%term : i32) {
    ^bb0(%left: i32, %right: i32):
      %sum = arith.addi %left, %right : i32
      scf.reduce.return %sum : i32
    }
  }
  return %total : i32
}

func.func @lookup(%at: tensor<?xi32>) -> tensor<?xbf16> {
  %table = arith.constant dense<[0.1, -2.5, 0x7F80]> : tensor<3xbf16>
  %c0 = arith.constant 0 : index
  %n = tensor.dim %at, %c0 : tensor<?xi32>
  %r = tensor.generate %n {
  ^bb0(%i: index):
    %narrow = tensor.extract %at[%i] : tensor<?xi32>
    %index = arith.index_cast %narrow : i32 to index
    %v = tensor.extract %table[%index] : tensor<3xbf16>
    tensor.yield %v : bf16
  } : tensor<?xbf16>
  return %r : tensor<?xbf16>
}

func.func @power_steps(%m: tensor<3x3xf32>, %x: tensor<3xf32>, %negate: i1) -> tensor<3xf32> {
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %last = affine.for %step = 0 to 3 iter_args(%v = %x) -> tensor<3xf32> {
    %next = linalg.matvec ins(%m, %v : tensor<3x3xf32>, tensor<3xf32>) outs(%zeros : tensor<3xf32>) -> tensor<3xf32>
    affine.yield %next : tensor<3xf32>
  }
  %r = scf.if %negate -> tensor<3xf32> {
    %negated = arith.negf %last : tensor<3xf32>
    scf.yield %negated : tensor<3xf32>
  } else {
    scf.yield %x : tensor<3xf32>
  }
  return %r : tensor<3xf32>
}
