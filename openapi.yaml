openapi: 3.1.0
info:
  title: Lanewise
  description: Compiles plain loop nests to fast, exact code, with decisions checked against the machine code.
  version: 0.2.0
paths:
  /v1/compile:
    post:
      tags:
      - compile
      summary: Compile Kernel
      description: Compiles one kernel, or finds it in the cache. The same request gives the same artifacts.
      operationId: compile_kernel
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CompileRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Compilation'
              example:
                id: 377e58502a448b1b622de252cb2acf23f3e087effcef9f677e1cee446ae9b3d6
                cached: false
                backend: cpu
                target: cpu:x86-64-v3
                kernel: saxpy
                symbol: saxpy
                signature:
                - name: a
                  kind: scalar
                  dtype: f32
                - name: x
                  kind: buffer
                  dtype: f32
                  role: in
                  shape:
                  - N
                  strides:
                  - 1
                  align: 4
                - name: y
                  kind: buffer
                  dtype: f32
                  role: inout
                  shape:
                  - N
                  strides:
                  - 1
                  align: 4
                - name: N
                  kind: size
                  dtype: i64
                toolchain:
                  lanewise: 0.2.0
                  llvm: 22.1.0
                  llvmlite: 0.50.0
                warnings: []
                artifacts:
                - kind: library
                  name: libsaxpy.so
                  size: 4832
                  sha256: 944b02850196265e4d2181d9d29e798f256dcd22293d51f29d50669369e290c9
                  url: /v1/artifacts/944b02850196265e4d2181d9d29e798f256dcd22293d51f29d50669369e290c9
                - kind: header
                  name: saxpy.h
                  size: 2484
                  sha256: 05f5eb9232bfbe8a1e47f285d05bd80b817261094c875ffe396f4723224c6eb3
                  url: /v1/artifacts/05f5eb9232bfbe8a1e47f285d05bd80b817261094c875ffe396f4723224c6eb3
                decisions:
                - id: saxpy/i:vectorize
                  kind: vectorize
                  outcome: applied
                  subject: i
                  line: 2
                  code: contiguous
                  reason: 8 iterations run at a time; y[i], x[i] are contiguous
                  fix: null
                  details:
                    width: 8
                    interleave: 4
                    tail: masked
                    accesses:
                      y[i]: contiguous
                      x[i]: contiguous
                    lane_by_lane: []
                    cycles_per_element: 0.5
                    elements: 512
                  evidence:
                  - vmulps ymm1, ymm0, ymmword ptr [rax + 4*rdi + 64]
                  - vaddps ymm4, ymm4, ymmword ptr [rsi + 4*rdi + 32]
                  - vpcmpgtd ymm2, ymm2, ymm0
                  - vpmovsxwd ymm2, xmm2
                  positions:
                  - artifact: asm
                    line: 54
                  - artifact: asm
                    line: 58
                  - artifact: asm
                    line: 93
                  - artifact: asm
                    line: 80
                - id: saxpy/i:parallelize
                  kind: parallelize
                  outcome: applied
                  subject: i
                  line: 2
                  code: independent
                  reason: Its iterations are independent, so threads share them once the work reaches 12000 cycles
                  fix: null
                  details:
                    schedule: static
                    work: max(N, 0) * 6 // 16
                    min_work: 12000
                  evidence:
                  - call lw.paced_GOMP_parallel
                  positions:
                  - artifact: asm
                    line: 201
        '400':
          description: Bad Request
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '408':
          description: Request Timeout
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: Request Entity Too Large
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: Unprocessable Entity
          content: &id001
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too Many Requests
          content: *id001
        '500':
          description: Internal Server Error
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: Service Unavailable
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '507':
          description: Insufficient Storage
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - apiKey: []
      - {}
  /v1/compilations/{id}:
    get:
      tags:
      - compile
      summary: Get Compilation
      description: The answer of an earlier compile, for as long as the cache holds it.
      operationId: get_compilation
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: 64 hexadecimal digits
          title: Id
        description: 64 hexadecimal digits
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Compilation'
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not Found
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: Unprocessable Entity
          content: &id002
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too Many Requests
          content: *id002
      security:
      - apiKey: []
      - {}
  /v1/compilations/{id}/artifacts.zip:
    get:
      tags:
      - compile
      summary: Get All Artifacts
      description: Every artifact of a compilation, with its answer as `result.json`.
      operationId: get_all_artifacts
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          description: 64 hexadecimal digits
          title: Id
        description: 64 hexadecimal digits
      responses:
        '200':
          description: Successful Response
          content:
            application/zip: {}
        '304':
          description: The ETag in If-None-Match is current
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not Found
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: Unprocessable Entity
          content: &id003
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too Many Requests
          content: *id003
      security:
      - apiKey: []
      - {}
  /v1/artifacts/{sha256}:
    get:
      tags:
      - compile
      summary: Get Artifact
      description: An artifact's bytes, checked against their hash before they are sent.
      operationId: get_artifact
      parameters:
      - name: sha256
        in: path
        required: true
        schema:
          type: string
          description: 64 hexadecimal digits
          title: Sha256
        description: 64 hexadecimal digits
      responses:
        '200':
          description: Successful Response
          content:
            application/octet-stream: {}
        '304':
          description: The ETag in If-None-Match is current
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not Found
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: Unprocessable Entity
          content: &id004
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too Many Requests
          content: *id004
      security:
      - apiKey: []
      - {}
  /v1/jobs:
    post:
      tags:
      - jobs
      summary: Create Job
      description: Accepts a batch. From the moment of this answer the job survives a crash of the service.
      operationId: create_job
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/JobRequest'
        required: true
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '400':
          description: Bad Request
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '408':
          description: Request Timeout
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: Request Entity Too Large
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: Unprocessable Entity
          content: &id005
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too Many Requests
          content: *id005
        '503':
          description: Service Unavailable
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '507':
          description: Insufficient Storage
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - apiKey: []
      - {}
  /v1/jobs/{id}:
    get:
      tags:
      - jobs
      summary: Get Job
      description: A job's progress, and each item's result or error. Items go by kernel, then by target.
      operationId: get_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      - name: offset
        in: query
        required: false
        schema:
          type: integer
          maximum: 1073741824
          minimum: 0
          description: The first item to list
          default: 0
          title: Offset
        description: The first item to list
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 0
          description: How many to list; 0 gives only the progress
          default: 1000
          title: Limit
        description: How many to list; 0 gives only the progress
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not Found
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: Unprocessable Entity
          content: &id006
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too Many Requests
          content: *id006
      security:
      - apiKey: []
      - {}
    delete:
      tags:
      - jobs
      summary: Cancel Job
      description: Cancels the items that have not finished. The others keep their results.
      operationId: cancel_job
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Job'
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: Not Found
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: Unprocessable Entity
          content: &id007
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too Many Requests
          content: *id007
        '507':
          description: Insufficient Storage
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - apiKey: []
      - {}
  /v1/backends:
    get:
      tags:
      - compile
      summary: List Backends
      description: 'Each back end and language: whether it is available, and its targets, options and toolchain versions.'
      operationId: list_backends
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Catalog'
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: Unprocessable Entity
          content: &id008
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too Many Requests
          content: *id008
      security:
      - apiKey: []
      - {}
  /v1/send-hints:
    post:
      tags:
      - compile
      summary: Find Send Hints
      description: The tiles of a stride layout that one block or 2D message of an Intel GPU can move.
      operationId: find_send_hints
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SendHintsRequest'
        required: true
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SendHints'
        '400':
          description: Bad Request
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '408':
          description: Request Timeout
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '413':
          description: Request Entity Too Large
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: Unprocessable Entity
          content: &id009
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '429':
          description: Too Many Requests
          content: *id009
      security:
      - apiKey: []
      - {}
  /healthz:
    get:
      tags:
      - operations
      summary: Health
      description: 'Answers once a compile can be taken: the service listens only when its workers are warm.'
      operationId: health
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /readyz:
    get:
      tags:
      - operations
      summary: Readiness
      description: Whether the store, the workers and any broker are in order now. For a load balancer.
      operationId: readiness
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: Service Unavailable
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
  /metrics:
    get:
      tags:
      - operations
      summary: Metrics
      description: This process's metrics, for Prometheus.
      operationId: metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
        '401':
          description: Unauthorized
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: Forbidden
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - apiKey: []
      - {}
components:
  schemas:
    Artifact:
      properties:
        kind:
          type: string
          title: Kind
        name:
          type: string
          title: Name
        size:
          type: integer
          title: Size
        sha256:
          type: string
          title: Sha256
        url:
          type: string
          title: Url
      type: object
      required:
      - kind
      - name
      - size
      - sha256
      - url
      title: Artifact
    Backend:
      properties:
        name:
          type: string
          title: Name
        available:
          type: boolean
          title: Available
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
          description: Why it is unavailable, with the command that mends that
        limitations:
          items:
            type: string
          type: array
          title: Limitations
          description: What it cannot do although it is available, each with its command
          default: []
        toolchain:
          additionalProperties:
            type: string
          type: object
          title: Toolchain
        targets:
          items:
            type: string
          type: array
          title: Targets
        artifact_kinds:
          items:
            type: string
          type: array
          title: Artifact Kinds
        default_artifacts:
          items:
            type: string
          type: array
          title: Default Artifacts
        options:
          items:
            type: string
          type: array
          title: Options
      type: object
      required:
      - name
      - available
      - reason
      - toolchain
      - targets
      - artifact_kinds
      - default_artifacts
      - options
      title: Backend
    Catalog:
      properties:
        version:
          type: string
          title: Version
        backends:
          items:
            $ref: '#/components/schemas/Backend'
          type: array
          title: Backends
        languages:
          items:
            $ref: '#/components/schemas/Language'
          type: array
          title: Languages
        confinement:
          anyOf:
          - $ref: '#/components/schemas/Confinement'
          - type: 'null'
          description: Null while the broker cannot be asked
      type: object
      required:
      - version
      - backends
      - languages
      title: Catalog
    Compilation:
      properties:
        id:
          type: string
          title: Id
          description: The cache key
        cached:
          type: boolean
          title: Cached
          description: Whether it was answered without a compile of its own
        backend:
          type: string
          title: Backend
          examples:
          - cpu
        target:
          type: string
          title: Target
          description: 'Resolved: it means the same on every machine'
          examples:
          - cpu:znver3
        kernel:
          type: string
          title: Kernel
          examples:
          - saxpy
        symbol:
          type: string
          title: Symbol
          examples:
          - saxpy
        signature:
          items:
            $ref: '#/components/schemas/Parameter'
          type: array
          title: Signature
        toolchain:
          additionalProperties:
            type: string
          type: object
          title: Toolchain
        warnings:
          items:
            $ref: '#/components/schemas/Diagnostic'
          type: array
          title: Warnings
        artifacts:
          items:
            $ref: '#/components/schemas/Artifact'
          type: array
          title: Artifacts
        decisions:
          items:
            $ref: '#/components/schemas/Decision'
          type: array
          title: Decisions
      type: object
      required:
      - id
      - cached
      - backend
      - target
      - kernel
      - symbol
      - signature
      - toolchain
      - warnings
      - artifacts
      - decisions
      title: Compilation
    CompileRequest:
      properties:
        source:
          type: string
          title: Source
          description: The text of a file in `language`. In `lanewise`, a kernel is a Python function of plain loops, whose
            parameters have types such as `f32` and `f32[N]`. It is parsed, and never run.
          examples:
          - "def saxpy(a: f32, x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] += a * x[i]\n"
        language:
          type: string
          title: Language
          description: '`lanewise`, `mlir`, `llvm`, or a plugin''s'
          default: lanewise
        entry:
          anyOf:
          - type: string
          - type: 'null'
          title: Entry
          description: 'Which kernel of the source; default: the last'
        options:
          anyOf:
          - properties:
              math:
                enum:
                - default
                - strict
                - fast
                description: What may be reordered
                default: default
              sizes:
                additionalProperties:
                  type: integer
                  minimum: 0.0
                type: object
                description: Typical values of sizes, for cost models only
              bind:
                additionalProperties:
                  type: integer
                  minimum: 0.0
                type: object
                description: Sizes fixed at compile time, and checked at the call
              symbol:
                type: string
                description: The C function's name
              threads:
                type: boolean
                description: 'With false: no OpenMP and no libgomp'
                default: true
              look_ahead:
                type: boolean
                description: 'With false: no pass over the inputs to find a bad subscript before anything is written'
                default: true
              cxx_compiler:
                enum:
                - gcc
                - clang
                - clang-cl
                - icx
                - msvc
                description: What builds `cpp`
                default: gcc
              cuda_version:
                type: string
                description: The toolkit that the code is meant for, such as 12.6
              schedule:
                items:
                  properties:
                    step:
                      type: string
                  type: object
                  required:
                  - step
                type: array
                maxItems: 10000
                description: Steps in place of the compiler's own, as in the artifact `schedule`
            type: object
            description: A plugin may add options of its own; `GET /v1/backends` lists those that each back end heeds.
          - type: 'null'
          title: Options
        target:
          anyOf:
          - type: string
          - items:
              type: string
            type: array
          title: Target
          description: A target, or a list of candidates for the router to pick from. `cpu` is the service's own CPU. Others
            are `cpu:x86-64-v2`, `cpu:x86-64-v3`, `cpu:x86-64-v4`, `cpu:aarch64`, a CPU by name such as `cpu:znver4`, `cuda:sm_80`,
            `cuda:sm_90`, `intel:dg2`, `intel:pvc`, `mlir` and `mlir:x86-64-v3`. `GET /v1/backends` lists all that this service
            has.
          default: cpu
        emit:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Emit
          description: 'Artifact kinds; default: the back end''s own choice. For `cpu`: `library`, `header`, `object`, `llvm`,
            `asm`, `cpp`, `python`, `ir`, `schedule`, `passes`. For `cuda`: `cuda`, `ptx`, `cubin`, `launch`, `sass`, `ir`,
            `schedule`, `passes`. For `intel`: `opencl`, `spirv`, `zebin`, `launch`, `asm`, `ir`, `schedule`, `passes`. For
            `mlir`: `mlir`, `library`, `header`, `mlir-lowered`, `llvm`, `asm`, `ir`, `schedule`, `passes`.'
      additionalProperties: false
      type: object
      required:
      - source
      title: CompileRequest
      examples:
      - emit:
        - library
        - header
        source: "def saxpy(a: f32, x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] += a * x[i]\n"
        target: cpu:x86-64-v3
      - options:
          sizes:
            N: 1000
        source: "def saxpy(a: f32, x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] += a * x[i]\n"
        target:
        - cpu
        - cuda:sm_90
    Confinement:
      properties:
        confined:
          type: boolean
          title: Confined
          description: Whether the workers are kept from the network and from other files
        gaps:
          items:
            type: string
          type: array
          title: Gaps
          description: What is missing, and why
      type: object
      required:
      - confined
      - gaps
      title: Confinement
    Decision:
      properties:
        id:
          type: string
          title: Id
          description: Unique, and kept by edits that only move lines
          examples:
          - saxpy/i:vectorize
        kind:
          type: string
          title: Kind
          examples:
          - vectorize
        outcome:
          type: string
          enum:
          - applied
          - missed
          title: Outcome
        subject:
          type: string
          title: Subject
          examples:
          - i
        line:
          type: integer
          title: Line
        code:
          type: string
          title: Code
          description: A stable word for the reason
          examples:
          - contiguous
        reason:
          type: string
          title: Reason
        fix:
          anyOf:
          - type: string
          - type: 'null'
          title: Fix
          description: An edit or option that would unlock a missed decision
        details:
          additionalProperties: true
          type: object
          title: Details
          examples:
          - width: 8
        evidence:
          items:
            type: string
          type: array
          title: Evidence
          description: Instructions found in the emitted code
        positions:
          items:
            $ref: '#/components/schemas/Position'
          type: array
          title: Positions
          description: Where each piece of `evidence` stands, in the same order; or none
          default: []
      type: object
      required:
      - id
      - kind
      - outcome
      - subject
      - line
      - code
      - reason
      - fix
      - details
      - evidence
      title: Decision
    Diagnostic:
      properties:
        line:
          type: integer
          title: Line
          description: Counted from 1, as is the column
        column:
          type: integer
          title: Column
        code:
          type: string
          title: Code
        message:
          type: string
          title: Message
      type: object
      required:
      - line
      - column
      - code
      - message
      title: Diagnostic
    Health:
      properties:
        status:
          type: string
          const: ok
          title: Status
      type: object
      required:
      - status
      title: Health
    Job:
      properties:
        id:
          type: string
          title: Id
        url:
          type: string
          title: Url
        state:
          type: string
          enum:
          - queued
          - running
          - done
          - cancelled
          title: State
          description: A done job may have failed items
        created:
          type: string
          title: Created
        progress:
          $ref: '#/components/schemas/Progress'
        items:
          items:
            $ref: '#/components/schemas/JobItem'
          type: array
          title: Items
      type: object
      required:
      - id
      - url
      - state
      - created
      - progress
      - items
      title: Job
    JobItem:
      properties:
        index:
          type: integer
          title: Index
        kernel:
          type: integer
          title: Kernel
          description: A position in the request's `kernels`
        name:
          anyOf:
          - type: string
          - type: 'null'
          title: Name
        target:
          anyOf:
          - type: string
          - items:
              type: string
            type: array
          title: Target
          description: As the request gave it
        state:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - failed
          - cancelled
          title: State
        result:
          anyOf:
          - $ref: '#/components/schemas/Compilation'
          - type: 'null'
        error:
          anyOf:
          - $ref: '#/components/schemas/Problem'
          - type: 'null'
      type: object
      required:
      - index
      - kernel
      - name
      - target
      - state
      - result
      - error
      title: JobItem
    JobKernel:
      properties:
        source:
          type: string
          title: Source
          description: The text of a file in `language`. In `lanewise`, a kernel is a Python function of plain loops, whose
            parameters have types such as `f32` and `f32[N]`. It is parsed, and never run.
          examples:
          - "def saxpy(a: f32, x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] += a * x[i]\n"
        language:
          type: string
          title: Language
          description: '`lanewise`, `mlir`, `llvm`, or a plugin''s'
          default: lanewise
        entry:
          anyOf:
          - type: string
          - type: 'null'
          title: Entry
          description: 'Which kernel of the source; default: the last'
        options:
          anyOf:
          - properties:
              math:
                enum:
                - default
                - strict
                - fast
                description: What may be reordered
                default: default
              sizes:
                additionalProperties:
                  type: integer
                  minimum: 0.0
                type: object
                description: Typical values of sizes, for cost models only
              bind:
                additionalProperties:
                  type: integer
                  minimum: 0.0
                type: object
                description: Sizes fixed at compile time, and checked at the call
              symbol:
                type: string
                description: The C function's name
              threads:
                type: boolean
                description: 'With false: no OpenMP and no libgomp'
                default: true
              look_ahead:
                type: boolean
                description: 'With false: no pass over the inputs to find a bad subscript before anything is written'
                default: true
              cxx_compiler:
                enum:
                - gcc
                - clang
                - clang-cl
                - icx
                - msvc
                description: What builds `cpp`
                default: gcc
              cuda_version:
                type: string
                description: The toolkit that the code is meant for, such as 12.6
              schedule:
                items:
                  properties:
                    step:
                      type: string
                  type: object
                  required:
                  - step
                type: array
                maxItems: 10000
                description: Steps in place of the compiler's own, as in the artifact `schedule`
            type: object
            description: A plugin may add options of its own; `GET /v1/backends` lists those that each back end heeds.
          - type: 'null'
          title: Options
        name:
          anyOf:
          - type: string
            maxLength: 500
          - type: 'null'
          title: Name
          description: Any label; the kernel's items repeat it
      additionalProperties: false
      type: object
      required:
      - source
      title: JobKernel
    JobRequest:
      properties:
        kernels:
          items:
            $ref: '#/components/schemas/JobKernel'
          type: array
          minItems: 1
          title: Kernels
        targets:
          items:
            anyOf:
            - type: string
            - items:
                type: string
              type: array
            description: A target, or a list of candidates for the router to pick from. `cpu` is the service's own CPU. Others
              are `cpu:x86-64-v2`, `cpu:x86-64-v3`, `cpu:x86-64-v4`, `cpu:aarch64`, a CPU by name such as `cpu:znver4`, `cuda:sm_80`,
              `cuda:sm_90`, `intel:dg2`, `intel:pvc`, `mlir` and `mlir:x86-64-v3`. `GET /v1/backends` lists all that this
              service has.
          type: array
          minItems: 1
          title: Targets
          description: 'Each entry: A target, or a list of candidates for the router to pick from. `cpu` is the service''s
            own CPU. Others are `cpu:x86-64-v2`, `cpu:x86-64-v3`, `cpu:x86-64-v4`, `cpu:aarch64`, a CPU by name such as `cpu:znver4`,
            `cuda:sm_80`, `cuda:sm_90`, `intel:dg2`, `intel:pvc`, `mlir` and `mlir:x86-64-v3`. `GET /v1/backends` lists all
            that this service has.'
          default:
          - cpu
        emit:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Emit
          description: 'Each target makes those that it has, or else its default. For `cpu`: `library`, `header`, `object`,
            `llvm`, `asm`, `cpp`, `python`, `ir`, `schedule`, `passes`. For `cuda`: `cuda`, `ptx`, `cubin`, `launch`, `sass`,
            `ir`, `schedule`, `passes`. For `intel`: `opencl`, `spirv`, `zebin`, `launch`, `asm`, `ir`, `schedule`, `passes`.
            For `mlir`: `mlir`, `library`, `header`, `mlir-lowered`, `llvm`, `asm`, `ir`, `schedule`, `passes`.'
        options:
          anyOf:
          - properties:
              math:
                enum:
                - default
                - strict
                - fast
                description: What may be reordered
                default: default
              sizes:
                additionalProperties:
                  type: integer
                  minimum: 0.0
                type: object
                description: Typical values of sizes, for cost models only
              bind:
                additionalProperties:
                  type: integer
                  minimum: 0.0
                type: object
                description: Sizes fixed at compile time, and checked at the call
              symbol:
                type: string
                description: The C function's name
              threads:
                type: boolean
                description: 'With false: no OpenMP and no libgomp'
                default: true
              look_ahead:
                type: boolean
                description: 'With false: no pass over the inputs to find a bad subscript before anything is written'
                default: true
              cxx_compiler:
                enum:
                - gcc
                - clang
                - clang-cl
                - icx
                - msvc
                description: What builds `cpp`
                default: gcc
              cuda_version:
                type: string
                description: The toolkit that the code is meant for, such as 12.6
              schedule:
                items:
                  properties:
                    step:
                      type: string
                  type: object
                  required:
                  - step
                type: array
                maxItems: 10000
                description: Steps in place of the compiler's own, as in the artifact `schedule`
            type: object
            description: A plugin may add options of its own; `GET /v1/backends` lists those that each back end heeds.
          - type: 'null'
          title: Options
          description: For every kernel; a kernel's own take precedence
      additionalProperties: false
      type: object
      required:
      - kernels
      title: JobRequest
      description: Compiles every kernel for every target.
      examples:
      - kernels:
        - name: saxpy.lw
          source: "def saxpy(a: f32, x: f32[N], y: f32[N]):\n    for i in range(N):\n        y[i] += a * x[i]\n"
        targets:
        - cpu:x86-64-v3
        - cpu:aarch64
    Language:
      properties:
        name:
          type: string
          title: Name
        available:
          type: boolean
          title: Available
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
          description: Why it is unavailable, with the command that mends that
        limitations:
          items:
            type: string
          type: array
          title: Limitations
          description: What it cannot do although it is available, each with its command
          default: []
        toolchain:
          additionalProperties:
            type: string
          type: object
          title: Toolchain
        artifact_kinds:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          title: Artifact Kinds
          description: Only if it makes its artifacts in a back end's place
      type: object
      required:
      - name
      - available
      - reason
      - toolchain
      title: Language
    LayoutDim:
      properties:
        name:
          type: string
          maxLength: 100
          title: Name
          description: It may repeat, as in a blocked layout
        size:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 1.0
          title: Size
        stride:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 0.0
          title: Stride
          description: In elements
        can_overflow:
          type: boolean
          title: Can Overflow
          description: The index may run past the buffer
          default: false
        complex:
          type: boolean
          title: Complex
          description: The offset is not simply the index times the stride
          default: false
      additionalProperties: false
      type: object
      required:
      - name
      - size
      - stride
      title: LayoutDim
    Parameter:
      properties:
        name:
          type: string
          title: Name
        kind:
          type: string
          enum:
          - scalar
          - buffer
          - size
          title: Kind
        dtype:
          type: string
          title: Dtype
        role:
          anyOf:
          - type: string
            enum:
            - in
            - out
            - inout
          - type: 'null'
          title: Role
        shape:
          anyOf:
          - items:
              anyOf:
              - type: integer
              - type: string
            type: array
          - type: 'null'
          title: Shape
        strides:
          anyOf:
          - items:
              anyOf:
              - type: integer
              - type: string
            type: array
          - type: 'null'
          title: Strides
          description: In elements
        align:
          anyOf:
          - type: integer
          - type: 'null'
          title: Align
          description: In bytes
        bound:
          anyOf:
          - type: integer
          - type: 'null'
          title: Bound
          description: The value that `options.bind` gave a size
      type: object
      required:
      - name
      - kind
      - dtype
      title: Parameter
      description: An argument of the C function. A string in `shape` or `strides` is a Python expression of size names.
    Position:
      properties:
        artifact:
          type: string
          title: Artifact
          description: An artifact's kind
          examples:
          - asm
        line:
          type: integer
          title: Line
          description: Counted from 1
      type: object
      required:
      - artifact
      - line
      title: Position
    Problem:
      properties:
        type:
          type: string
          title: Type
        title:
          type: string
          title: Title
        status:
          type: integer
          title: Status
        code:
          type: string
          title: Code
          description: A stable word for the kind of error
          examples:
          - compile-error
        detail:
          type: string
          title: Detail
        diagnostics:
          anyOf:
          - items:
              $ref: '#/components/schemas/Diagnostic'
            type: array
          - type: 'null'
          title: Diagnostics
          description: The faults in the source
        limit:
          anyOf:
          - type: string
          - type: 'null'
          title: Limit
          description: The setting that was passed
          examples:
          - source_bytes
      type: object
      required:
      - type
      - title
      - status
      - code
      - detail
      title: Problem
      description: An error, as in RFC 9457.
    Progress:
      properties:
        total:
          type: integer
          title: Total
        queued:
          type: integer
          title: Queued
        running:
          type: integer
          title: Running
        succeeded:
          type: integer
          title: Succeeded
        failed:
          type: integer
          title: Failed
        cancelled:
          type: integer
          title: Cancelled
      type: object
      required:
      - total
      - queued
      - running
      - succeeded
      - failed
      - cancelled
      title: Progress
    SendHint:
      properties:
        kind:
          type: string
          enum:
          - block
          - 2d
          title: Kind
        elements:
          type: integer
          title: Elements
        tile:
          additionalProperties:
            type: integer
          type: object
          title: Tile
          description: The extent of each dim that the message covers
        width_dim:
          anyOf:
          - type: string
          - type: 'null'
          title: Width Dim
          description: This and the rest are for a 2D hint only
        height_dim:
          anyOf:
          - type: string
          - type: 'null'
          title: Height Dim
          description: Null for a hint of one row
        width_bytes:
          anyOf:
          - type: integer
          - type: 'null'
          title: Width Bytes
        pitch_bytes:
          anyOf:
          - type: integer
          - type: 'null'
          title: Pitch Bytes
      type: object
      required:
      - kind
      - elements
      - tile
      title: SendHint
    SendHints:
      properties:
        larger_hint_dropped:
          type: boolean
          title: Larger Hint Dropped
          description: A larger tile fits the strides, but no single surface describes it
        hints:
          items:
            $ref: '#/components/schemas/SendHint'
          type: array
          title: Hints
          description: Largest first
      type: object
      required:
      - larger_hint_dropped
      - hints
      title: SendHints
    SendHintsRequest:
      properties:
        element_bytes:
          type: integer
          enum:
          - 1
          - 2
          - 4
          - 8
          title: Element Bytes
        buffer_elements:
          type: integer
          exclusiveMaximum: 9.223372036854776e+18
          minimum: 0.0
          title: Buffer Elements
        min_bytes:
          type: integer
          enum:
          - 16
          - 32
          - 64
          - 128
          - 256
          - 512
          - 1024
          title: Min Bytes
          description: 'The size of a block message: 256 on Xe-HPC and later, 128 elsewhere'
        allow_2d:
          type: boolean
          title: Allow 2D
          default: false
        dims:
          items:
            $ref: '#/components/schemas/LayoutDim'
          type: array
          maxItems: 12
          minItems: 1
          title: Dims
      additionalProperties: false
      type: object
      required:
      - element_bytes
      - buffer_elements
      - min_bytes
      - dims
      title: SendHintsRequest
      examples:
      - allow_2d: true
        buffer_elements: 1048576
        dims:
        - name: m
          size: 1024
          stride: 1024
        - name: k
          size: 1024
          stride: 1
        element_bytes: 2
        min_bytes: 256
  securitySchemes:
    apiKey:
      type: http
      scheme: bearer
