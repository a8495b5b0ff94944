// In the manner of Polygeist's cgeist, which is built on an older MLIR: neither the data layout nor `main` parses in 22.
#map = affine_map<(d0) -> (d0 + 1)>
!text = !llvm.ptr<array<4 x i8>>
module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<!llvm.ptr, dense<64> : vector<4xi32>>, #dlti.dl_entry<"dlti.endianness", "little">>, llvm.data_layout = "e-m:e-i64:64-S128", llvm.target_triple = "x86_64-unknown-linux-gnu", "polygeist.target-cpu" = "x86-64"} {
  llvm.mlir.global internal constant @str0("%f\0A\00") {addr_space = 0 : i32}
  llvm.func @printf(!llvm.ptr<i8>, ...) -> i32
  memref.global @calls : memref<1xi32> = uninitialized
  memref.global "private" constant @gains : memref<4xf32> = dense<[1.0, 2.0, 4.0, 8.0]>
  func.func private @fmaxf(f32, f32) -> f32 attributes {llvm.linkage = #llvm.linkage<external>}
  func.func private @peak(%arg0: memref<?xf32>, %arg1: i32) -> f32 attributes {llvm.linkage = #llvm.linkage<internal>} {
    %alloca = memref.alloca() : memref<f32>
    %0 = llvm.mlir.undef : f32
    affine.store %0, %alloca[] : memref<f32>
    %1 = affine.load %arg0[0] : memref<?xf32>
    affine.store %1, %alloca[] : memref<f32>
    %2 = arith.index_cast %arg1 : i32 to index
    affine.for %arg2 = 1 to %2 {
      %4 = affine.load %alloca[] : memref<f32>
      %5 = affine.load %arg0[%arg2] : memref<?xf32>
      %6 = func.call @fmaxf(%4, %5) : (f32, f32) -> f32
      affine.store %6, %alloca[] : memref<f32>
    }
    %3 = affine.load %alloca[] : memref<f32>
    return %3 : f32
  }
  // y[i] = peak(&x[i][1], 3) * gains[i + 1]
  func.func @peaks(%arg0: memref<?x4xf32>, %arg1: memref<?xf32>) attributes {llvm.linkage = #llvm.linkage<external>} {
    %c1 = arith.constant 1 : index
    %c3_i32 = arith.constant 3 : i32
    %0 = memref.get_global @gains : memref<4xf32>
    affine.for %arg2 = 0 to 3 {
      memref.alloca_scope {
        %1 = "polygeist.subindex"(%arg0, %arg2) : (memref<?x4xf32>, index) -> memref<?xf32>
        %2 = "polygeist.subindex"(%1, %c1) : (memref<?xf32>, index) -> memref<?xf32>
        %3 = func.call @peak(%2, %c3_i32) : (memref<?xf32>, i32) -> f32
        %4 = affine.apply #map(%arg2)
        %5 = memref.load %0[%4] : memref<4xf32>
        %6 = arith.mulf %3, %5 : f32
        affine.store %6, %arg1[%arg2] : memref<?xf32>
      }
    }
    return
  }
  func.func @main(%arg0: i32, %arg1: memref<?xmemref<?xi8>>) -> i32 attributes {llvm.linkage = #llvm.linkage<external>} {
    %0 = llvm.mlir.addressof @str0 : !text
    %1 = llvm.getelementptr %0[0, 0] : (!text) -> !llvm.ptr<i8>
    %2 = llvm.call @printf(%1) : (!llvm.ptr<i8>) -> i32
    return %2 : i32
  }
}
