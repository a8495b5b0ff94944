// The examples of the picker, each with the targets that show it best.

export const EXAMPLES = [
  {
    title: "Softmax: lanes and threads",
    targets: ["cpu"],
    source: `# Edit it, and watch the decisions change.
def softmax(x: f32[R, C], y: f32[R, C]):
    for r in range(R):
        top = -inf
        for c in range(C):
            top = max(top, x[r, c])
        total = 0.0
        for c in range(C):
            y[r, c] = exp(x[r, c] - top)
            total += y[r, c]
        for c in range(C):
            y[r, c] /= total
`,
  },
  {
    title: "Saxpy: x86 beside Arm",
    targets: ["cpu:x86-64-v4", "cpu:aarch64"],
    source: `def saxpy(a: f32, x: f32[N], y: f32[N]):
    for i in range(N):
        y[i] += a * x[i]
`,
  },
  {
    title: "A recurrence that stays scalar",
    targets: ["cpu"],
    source: `# Read x[i - 1] in place of y[i - 1], and the loop is free.
def smooth(w: f32, x: f32[N], y: f32[N]):
    for i in range(1, N):
        y[i] = w * x[i] + (1 - w) * y[i - 1]
`,
  },
  {
    title: "Strides, gathers and a view",
    targets: ["cpu:x86-64-v3"],
    source: `def lookup(pairs: f32[2 * N], key: i32[N],
           table: f32[256], y: f32[N]):
    real = pairs[0 : 2 * N : 2]
    for i in range(N):
        y[N - 1 - i] = real[i] * table[key[i] & 255]
`,
  },
  {
    title: "Matrix product: register tiles",
    targets: ["cpu"],
    source: `def matmul(a: f32[M, K], b: f32[K, N], c: f32[M, N]):
    for i in range(M):
        for j in range(N):
            total = 0.0
            for k in range(K):
                total += a[i, k] * b[k, j]
            c[i, j] = total
`,
  },
  {
    title: "CUDA: access widths",
    targets: ["cuda:sm_80", "cuda:sm_100"],
    source: `# Promise 32 bytes for b, and its loads widen.
def add(a: f32[N].align(32),
        b: f32[N].align(8),
        y: f32[N].align(32)):
    for i in range(N):
        y[i] = a[i] + b[i]
`,
  },
  {
    title: "Intel: 2D sends beside block sends",
    targets: ["intel:pvc", "intel:dg2"],
    source: `def add_bias(x: f16[R, 1024],
             bias: f16[1024],
             y: f16[R, 1024]):
    for r in range(R):
        for c in range(1024):
            y[r, c] = x[r, c] + bias[c]
`,
  },
  {
    title: "MLIR input",
    language: "mlir",
    targets: ["cpu"],
    source: `func.func @scale(%a: f32, %x: memref<?xf32>,
                 %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xf32>
  affine.for %i = 0 to %n {
    %v = affine.load %x[%i] : memref<?xf32>
    %w = arith.mulf %a, %v : f32
    affine.store %w, %y[%i] : memref<?xf32>
  }
  return
}
`,
  },
  {
    title: "LLVM IR input",
    language: "llvm",
    targets: ["cpu"],
    source: `define void @square(ptr noalias %x, ptr noalias %y, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr float, ptr %x, i64 %i
  %v = load float, ptr %from
  %w = fmul float %v, %v
  %to = getelementptr float, ptr %y, i64 %i
  store float %w, ptr %to
  %next = add nuw i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
`,
  },
];
