; A built-in function for CPython: dispatch(arguments: tuple, known: dict[bytes, bytes]).
;
; It describes the arguments in a key: their types and, for arrays, all that a binder looks at but the address. If
; `known` has the sizes for that key, it calls the kernel without the GIL and returns the status. If not, it returns the
; key, or None for arguments that it cannot describe or pass. It runs no Python code, so the arguments cannot change
; between the description and the call. Its `self` is a plan, which dispatcher.py makes.

%object = type { i64, ptr }                                   ; references, type
%array = type { %object, ptr, i32, ptr, ptr, ptr, ptr, i32 }  ; data, rank, shape, strides, base, dtype, flags
%dtype = type { %object, ptr, i64, i64, i64 }                 ; scalar type, kind and byte order, flags, item size
%parameter = type { i64, i64, i64 }                           ; kind, least value, greatest value
%plan = type { ptr, ptr, ptr, i64, i64, [0 x %parameter] }    ; thunk, kernel, numpy.ndarray, parameters, words

@name = private constant [9 x i8] c"dispatch\00"
@method = constant { ptr, ptr, i32, ptr } { ptr @name, ptr @dispatch, i32 128, ptr null }  ; METH_FASTCALL

define internal ptr @dispatch(ptr %self, ptr %given, i64 %two) {
entry:
  %plan = call ptr @PyBytes_AsString(ptr %self)
  %head = load %plan, ptr %plan
  %thunk = extractvalue %plan %head, 0
  %kernel = extractvalue %plan %head, 1
  %ndarray = extractvalue %plan %head, 2
  %count = extractvalue %plan %head, 3
  %words = extractvalue %plan %head, 4
  %key = alloca [20 x i64], i64 %count  ; enough for arrays of eight axes
  %frame = alloca i64, i64 %words
  %arguments = load ptr, ptr %given
  %found = call i64 @PyTuple_Size(ptr %arguments)
  %complete = icmp eq i64 %found, %count
  br i1 %complete, label %describing, label %declined

describing:
  %at = phi i64 [0, %entry], [%after, %describe]
  %end = phi ptr [%key, %entry], [%further, %describe]
  %described = icmp eq i64 %at, %count
  br i1 %described, label %look_up, label %describe
describe:
  %argument = call ptr @PyTuple_GetItem(ptr %arguments, i64 %at)
  %further = call ptr @describe(ptr %argument, ptr %ndarray, ptr %end)
  %after = add i64 %at, 1
  %failed = icmp eq ptr %further, null
  br i1 %failed, label %declined, label %describing

look_up:
  %from = ptrtoint ptr %key to i64
  %to = ptrtoint ptr %end to i64
  %length = sub i64 %to, %from
  %layout = call ptr @PyBytes_FromStringAndSize(ptr %key, i64 %length)
  %no_memory = icmp eq ptr %layout, null
  br i1 %no_memory, label %unknown, label %search
search:
  %known_at = getelementptr ptr, ptr %given, i64 1
  %known = load ptr, ptr %known_at
  %kept = call ptr @PyDict_GetItem(ptr %known, ptr %layout)
  %is_new = icmp eq ptr %kept, null
  br i1 %is_new, label %unknown, label %sized
unknown:
  ret ptr %layout
sized:
  %sizes = call ptr @PyBytes_AsString(ptr %kept)
  %sizes_length = call i64 @PyBytes_Size(ptr %kept)
  %sizes_to = getelementptr i64, ptr %frame, i64 %count
  call void @llvm.memcpy(ptr %sizes_to, ptr %sizes, i64 %sizes_length, i1 false)
  call void @Py_DecRef(ptr %layout)
  br label %placing

placing:
  %index = phi i64 [0, %sized], [%next, %place]
  %placed = icmp eq i64 %index, %count
  br i1 %placed, label %run, label %place
place:
  %parameter = getelementptr %plan, ptr %plan, i64 0, i32 5, i64 %index
  %value = call ptr @PyTuple_GetItem(ptr %arguments, i64 %index)
  %word = getelementptr i64, ptr %frame, i64 %index
  %fits = call i1 @place(ptr %value, ptr %parameter, ptr %word)
  %next = add i64 %index, 1
  br i1 %fits, label %placing, label %declined

run:
  %thread = call ptr @PyEval_SaveThread()
  %status = call i32 %thunk(ptr %kernel, ptr %frame)
  call void @PyEval_RestoreThread(ptr %thread)
  %wide = sext i32 %status to i64
  %result = call ptr @PyLong_FromLongLong(i64 %wide)
  ret ptr %result

declined:  ; the binder will say what is wrong
  call void @PyErr_Clear()
  call void @Py_IncRef(ptr @_Py_NoneStruct)
  ret ptr @_Py_NoneStruct
}

; Appends an argument's description to a key, and returns the key's new end, or null if there is no room.
define internal ptr @describe(ptr %argument, ptr %ndarray, ptr %end) {
  %type_at = getelementptr %object, ptr %argument, i64 0, i32 1
  %type = load ptr, ptr %type_at
  store ptr %type, ptr %end
  %rest = getelementptr i64, ptr %end, i64 1
  %is_array = icmp eq ptr %type, %ndarray
  br i1 %is_array, label %array, label %other
other:
  ret ptr %rest
array:
  %fields = load %array, ptr %argument
  %rank = extractvalue %array %fields, 2
  %has_room = icmp ule i32 %rank, 8
  br i1 %has_room, label %layout, label %too_long
too_long:
  ret ptr null
layout:
  %shape = extractvalue %array %fields, 3
  %strides = extractvalue %array %fields, 4
  %dtype = extractvalue %array %fields, 6
  %flags = extractvalue %array %fields, 7  ; among them, aligned and writable
  %element = load %dtype, ptr %dtype
  %kind = extractvalue %dtype %element, 2
  %itemsize = extractvalue %dtype %element, 4
  %with_rank = insertvalue { i32, i32, i64, i64 } poison, i32 %rank, 0
  %with_flags = insertvalue { i32, i32, i64, i64 } %with_rank, i32 %flags, 1
  %with_kind = insertvalue { i32, i32, i64, i64 } %with_flags, i64 %kind, 2
  %head = insertvalue { i32, i32, i64, i64 } %with_kind, i64 %itemsize, 3
  store { i32, i32, i64, i64 } %head, ptr %rest
  %axes = zext i32 %rank to i64
  %length = mul i64 %axes, 8
  %shape_to = getelementptr i64, ptr %rest, i64 3
  call void @llvm.memcpy(ptr %shape_to, ptr %shape, i64 %length, i1 false)
  %strides_to = getelementptr i64, ptr %shape_to, i64 %axes
  call void @llvm.memcpy(ptr %strides_to, ptr %strides, i64 %length, i1 false)
  %further = getelementptr i64, ptr %strides_to, i64 %axes
  ret ptr %further
}

; Stores an address, an i64 or a double in a word of the frame. False if the value does not fit the parameter.
define internal i1 @place(ptr %argument, ptr %parameter, ptr %word) {
  %overflow = alloca i32
  %fields = load %parameter, ptr %parameter
  %kind = extractvalue %parameter %fields, 0
  switch i64 %kind, label %real [ i64 0, label %buffer  i64 1, label %integer ]
buffer:
  %data_at = getelementptr %array, ptr %argument, i64 0, i32 1
  %data = load ptr, ptr %data_at
  store ptr %data, ptr %word
  ret i1 true
integer:
  %number = call i64 @PyLong_AsLongLongAndOverflow(ptr %argument, ptr %overflow)
  store i64 %number, ptr %word
  %least = extractvalue %parameter %fields, 1
  %greatest = extractvalue %parameter %fields, 2
  %beyond = load i32, ptr %overflow
  %is_small = icmp eq i32 %beyond, 0
  %not_under = icmp sge i64 %number, %least
  %not_over = icmp sle i64 %number, %greatest
  %within = and i1 %not_under, %not_over
  %fits = and i1 %is_small, %within
  ret i1 %fits
real:
  %double = call double @PyFloat_AsDouble(ptr %argument)
  store double %double, ptr %word
  %error = call ptr @PyErr_Occurred()
  %is_fine = icmp eq ptr %error, null
  ret i1 %is_fine
}

@_Py_NoneStruct = external global %object
declare void @llvm.memcpy(ptr, ptr, i64, i1)
declare void @Py_DecRef(ptr)
declare void @Py_IncRef(ptr)
declare ptr @PyBytes_AsString(ptr)
declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare i64 @PyBytes_Size(ptr)
declare ptr @PyDict_GetItem(ptr, ptr)
declare void @PyErr_Clear()
declare ptr @PyErr_Occurred()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyEval_SaveThread()
declare double @PyFloat_AsDouble(ptr)
declare i64 @PyLong_AsLongLongAndOverflow(ptr, ptr)
declare ptr @PyLong_FromLongLong(i64)
declare ptr @PyTuple_GetItem(ptr, i64)
declare i64 @PyTuple_Size(ptr)
