!row = tensor<?xf32>

func.func @rotate(%p: !row, %q: !row, %n: index) -> (!row, !row) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %t = %c0 to %n step %c1 iter_args(%old = %p, %now = %q) -> (!row, !row) {
    %new = arith.addf %old, %now : !row
    scf.yield %now, %new : !row, !row
  }
  return %r#0, %r#1 : !row, !row
}

// The scalar is read from a tensor that the same step overwrites.
func.func @rotate_three(%a: !row, %b: !row, %c: !row, %n: index) -> (!row, !row, !row, f32) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %r:4 = affine.for %t = 0 to %n iter_args(%x = %a, %y = %b, %z = %c, %first = %zero) -> (!row, !row, !row, f32) {
    %v = tensor.extract %x[%c0] : !row
    affine.yield %y, %z, %x, %v : !row, !row, !row, f32
  }
  return %r#0, %r#1, %r#2, %r#3 : !row, !row, !row, f32
}

func.func @one_start(%p: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %start = arith.addf %p, %p : tensor<4xf32>
  %r:2 = scf.for %t = %c0 to %c3 step %c1 iter_args(%old = %start, %now = %start) -> (tensor<4xf32>, tensor<4xf32>) {
    %new = arith.addf %now, %p : tensor<4xf32>
    scf.yield %now, %new : tensor<4xf32>, tensor<4xf32>
  }
  return %r#0, %r#1 : tensor<4xf32>, tensor<4xf32>
}

func.func @rotate_while(%p: !row, %q: !row, %limit: f32) -> (!row, !row) {
  %c0 = arith.constant 0 : index
  %r:2 = scf.while (%old = %p, %now = %q) : (!row, !row) -> (!row, !row) {
    %new = arith.addf %old, %now : !row
    %first = tensor.extract %old[%c0] : !row
    %goes_on = arith.cmpf olt, %first, %limit : f32
    scf.condition(%goes_on) %new, %now : !row, !row
  } do {
  ^bb0(%next: !row, %last: !row):
    scf.yield %last, %next : !row, !row
  }
  return %r#0, %r#1 : !row, !row
}

func.func @choose(%p: !row, %q: !row, %which: index) -> !row {
  %r = scf.index_switch %which -> !row
  case 0 {
    scf.yield %p : !row
  }
  case 1 {
    %twice = arith.addf %q, %q : !row
    scf.yield %twice : !row
  }
  default {
    scf.yield %q : !row
  }
  return %r : !row
}

func.func @swap_memrefs(%p: memref<4xf32>, %q: memref<4xf32>, %t: tensor<4xf32>) {
  %r:3 = affine.for %i = 0 to 3 iter_args(%u = %t, %a = %p, %b = %q) -> (tensor<4xf32>, memref<4xf32>, memref<4xf32>) {
    memref.copy %a, %b : memref<4xf32> to memref<4xf32>
    affine.yield %u, %b, %a : tensor<4xf32>, memref<4xf32>, memref<4xf32>
  }
  return
}

func.func @pack(%x: tensor<?x?xf32>, %into: tensor<?x?x3x4xf32>, %pad: f32) -> tensor<?x?x3x4xf32> {
  %y = linalg.pack %x padding_value(%pad : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 4]
      into %into : tensor<?x?xf32> -> tensor<?x?x3x4xf32>
  return %y : tensor<?x?x3x4xf32>
}

func.func @unpack(%x: tensor<2x?x5x?xf32>, %into: tensor<5x2x?xf32>, %tile: index) -> tensor<5x2x?xf32> {
  %y = linalg.unpack %x outer_dims_perm = [1, 2, 0] inner_dims_pos = [2] inner_tiles = [%tile]
      into %into : tensor<2x?x5x?xf32> -> tensor<5x2x?xf32>
  return %y : tensor<5x2x?xf32>
}

// As IREE tiles data.
func.func @tiled_product(%a: tensor<6x8xf32>, %b: tensor<8x7xf32>) -> tensor<6x7xf32> {
  %zero = arith.constant 0.0 : f32
  %a0 = tensor.empty() : tensor<3x8x2x1xf32>
  %b0 = tensor.empty() : tensor<2x8x4x1xf32>
  %c0 = arith.constant dense<0.0> : tensor<3x2x2x4xf32>
  %y0 = tensor.empty() : tensor<6x7xf32>
  %left = linalg.pack %a inner_dims_pos = [0, 1] inner_tiles = [2, 1] into %a0 : tensor<6x8xf32> -> tensor<3x8x2x1xf32>
  %right = linalg.pack %b padding_value(%zero : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0]
      inner_tiles = [4, 1] into %b0 : tensor<8x7xf32> -> tensor<2x8x4x1xf32>
  %c = linalg.mmt4d ins(%left, %right : tensor<3x8x2x1xf32>, tensor<2x8x4x1xf32>)
      outs(%c0 : tensor<3x2x2x4xf32>) -> tensor<3x2x2x4xf32>
  %y = linalg.unpack %c inner_dims_pos = [0, 1] inner_tiles = [2, 4] into %y0 : tensor<3x2x2x4xf32> -> tensor<6x7xf32>
  return %y : tensor<6x7xf32>
}
