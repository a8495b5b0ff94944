// Softmax of each row, as a framework writes it. The operations fuse into one pass over the rows.
#both = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
!matrix = tensor<?x?xf32>
!column = tensor<?xf32>

func.func @softmax(%x: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %rows = tensor.dim %x, %c0 : !matrix
  %columns = tensor.dim %x, %c1 : !matrix

  %peaks = tensor.empty(%rows) : !column
  %floor = linalg.fill ins(%lowest : f32) outs(%peaks : !column) -> !column
  %peak = linalg.generic {indexing_maps = [#both, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !matrix) outs(%floor : !column) {
  ^bb0(%value: f32, %best: f32):
    %larger = arith.maxnumf %value, %best : f32
    linalg.yield %larger : f32
  } -> !column

  %powers = tensor.empty(%rows, %columns) : !matrix
  %power = linalg.generic {indexing_maps = [#both, #row, #both], iterator_types = ["parallel", "parallel"]}
      ins(%x, %peak : !matrix, !column) outs(%powers : !matrix) {
  ^bb0(%value: f32, %top: f32, %unused: f32):
    %shifted = arith.subf %value, %top : f32
    %grown = math.exp %shifted : f32
    linalg.yield %grown : f32
  } -> !matrix

  %totals = tensor.empty(%rows) : !column
  %zeros = linalg.fill ins(%zero : f32) outs(%totals : !column) -> !column
  %total = linalg.generic {indexing_maps = [#both, #row], iterator_types = ["parallel", "reduction"]}
      ins(%power : !matrix) outs(%zeros : !column) {
  ^bb0(%value: f32, %sum: f32):
    %more = arith.addf %sum, %value : f32
    linalg.yield %more : f32
  } -> !column

  %shares = tensor.empty(%rows, %columns) : !matrix
  %share = linalg.generic {indexing_maps = [#both, #row, #both], iterator_types = ["parallel", "parallel"]}
      ins(%power, %total : !matrix, !column) outs(%shares : !matrix) {
  ^bb0(%value: f32, %whole: f32, %unused: f32):
    %part = arith.divf %value, %whole : f32
    linalg.yield %part : f32
  } -> !matrix
  return %share : !matrix
}
