; A built-in function for CPython, whose `self` is a state that dispatcher.py makes: (known, kinds, values, slow).
;
; It describes the arguments in a key, which leaves out addresses, most extents and the values of numbers, and looks
; the key up in `known`. It may find:
;
;   bytes       the steps that check the arguments and call a kernel; see steps.py
;   a tuple     another state, to look the same key up in
;   None        that only Python can make this call
;   a callable  to call with the arguments
;
; In every other case it returns slow(outcome, *args, **named). The outcome is the key if that is unknown, the status if
; a kernel failed, and otherwise None.

%object = type { i64, ptr }                                   ; references, type
%array = type { %object, ptr, i32, ptr, ptr, ptr, ptr, i32 }  ; data, rank, shape, strides, base, dtype, flags
%dtype = type { %object, ptr, i64, i64, i64 }                 ; scalar type, kind and byte order, flags, item size
%tensor = type { ptr, i32, i32, i32, i32, ptr, ptr, i64 }     ; DLPack: data, device, its number, rank, type, shape, strides, offset
%step = type { i64, i64, i64 }                                ; operation, operands

; A description as it is written: the ends of the key and of the facts, the room for more objects, kinds, values.
; An object takes up to 4 words of the key. An array's facts are its address, and each axis' extent and element stride.
%writer = type { ptr, ptr, i64, ptr, ptr }

@name = private constant [9 x i8] c"dispatch\00"
@method = constant { ptr, ptr, i32, ptr } { ptr @name, ptr @dispatch, i32 130, ptr null }  ; METH_FASTCALL | METH_KEYWORDS

define internal ptr @dispatch(ptr %state, ptr %args, i64 %positional, ptr %names) {
entry:
  %words = alloca [513 x i64]   ; for 128 objects
  %facts = alloca [2176 x i64]  ; for as many arrays of 8 axes
  %writer = alloca %writer
  store i64 %positional, ptr %words
  %second = getelementptr i64, ptr %words, i64 1
  store ptr %second, ptr %writer
  %facts_end_at = getelementptr %writer, ptr %writer, i64 0, i32 1
  store ptr %facts, ptr %facts_end_at
  %room_at = getelementptr %writer, ptr %writer, i64 0, i32 2
  store i64 128, ptr %room_at
  %kinds = call ptr @PyTuple_GetItem(ptr %state, i64 1)
  %kinds_at = getelementptr %writer, ptr %writer, i64 0, i32 3
  store ptr %kinds, ptr %kinds_at
  %values = call ptr @PyTuple_GetItem(ptr %state, i64 2)
  %values_at = getelementptr %writer, ptr %writer, i64 0, i32 4
  store ptr %values, ptr %values_at
  %has_names = icmp ne ptr %names, null
  br i1 %has_names, label %named, label %counted
named:
  %keywords = call i64 @PyTuple_Size(ptr %names)
  %all = add i64 %positional, %keywords
  %are_known = call i1 @describe(ptr %writer, ptr %names)
  br i1 %are_known, label %counted, label %declined
counted:
  %count = phi i64 [%positional, %entry], [%all, %named]
  br label %describing

describing:
  %at = phi i64 [0, %counted], [%next, %describe]
  %described = icmp eq i64 %at, %count
  br i1 %described, label %keyed, label %describe
describe:
  %argument_at = getelementptr ptr, ptr %args, i64 %at
  %argument = load ptr, ptr %argument_at
  %next = add i64 %at, 1
  %fits = call i1 @describe(ptr %writer, ptr %argument)
  br i1 %fits, label %describing, label %declined

keyed:
  %end = load i64, ptr %writer
  %start = ptrtoint ptr %words to i64
  %length = sub i64 %end, %start
  %key = call ptr @PyBytes_FromStringAndSize(ptr %words, i64 %length)
  %no_memory = icmp eq ptr %key, null
  br i1 %no_memory, label %declined, label %look_up
look_up:
  %result = call ptr @look_up(ptr %state, ptr %args, i64 %positional, ptr %names, ptr %key, ptr %facts)
  call void @Py_DecRef(ptr %key)
  ret ptr %result
declined:
  %answer = call ptr @slow(ptr %state, ptr %args, i64 %positional, ptr %names, ptr @_Py_NoneStruct)
  ret ptr %answer
}

define internal ptr @look_up(ptr %state, ptr %args, i64 %positional, ptr %names, ptr %key, ptr %facts) {
entry:
  %known = call ptr @PyTuple_GetItem(ptr %state, i64 0)
  %found = call ptr @PyDict_GetItemWithError(ptr %known, ptr %key)
  %is_new = icmp eq ptr %found, null
  br i1 %is_new, label %unknown, label %held
unknown:
  %learnt = call ptr @slow(ptr %state, ptr %args, i64 %positional, ptr %names, ptr %key)
  ret ptr %learnt
held:
  call void @Py_IncRef(ptr %found)  ; another thread may empty `known` during the call
  %type_at = getelementptr %object, ptr %found, i64 0, i32 1
  %type = load ptr, ptr %type_at
  %is_steps = icmp eq ptr %type, @PyBytes_Type
  br i1 %is_steps, label %steps, label %no_steps
no_steps:
  %is_state = icmp eq ptr %type, @PyTuple_Type
  br i1 %is_state, label %other_state, label %no_state
no_state:
  %is_none = icmp eq ptr %found, @_Py_NoneStruct
  br i1 %is_none, label %declined, label %callable
other_state:
  %forwarded = call ptr @look_up(ptr %found, ptr %args, i64 %positional, ptr %names, ptr %key, ptr %facts)
  br label %done
callable:
  %returned = call ptr @PyObject_Vectorcall(ptr %found, ptr %args, i64 %positional, ptr %names)
  br label %done
steps:
  %status = call i64 @run(ptr %found, ptr %args, ptr %facts)
  switch i64 %status, label %failed [ i64 0, label %ran  i64 4294967296, label %declined ]
ran:
  call void @Py_IncRef(ptr @_Py_NoneStruct)
  br label %done
failed:
  %number = call ptr @PyLong_FromLongLong(i64 %status)
  %no_memory = icmp eq ptr %number, null
  br i1 %no_memory, label %done, label %report
report:
  %handled = call ptr @slow(ptr %state, ptr %args, i64 %positional, ptr %names, ptr %number)
  call void @Py_DecRef(ptr %number)
  br label %done
declined:
  %checked = call ptr @slow(ptr %state, ptr %args, i64 %positional, ptr %names, ptr @_Py_NoneStruct)
  br label %done
done:
  %result = phi ptr [%forwarded, %other_state], [%returned, %callable], [@_Py_NoneStruct, %ran], [null, %failed],
                    [%handled, %report], [%checked, %declined]
  call void @Py_DecRef(ptr %found)
  ret ptr %result
}

; Python will meet any error again, and say more about it. But an interrupt comes only once.
define internal ptr @slow(ptr %state, ptr %args, i64 %positional, ptr %names, ptr %outcome) {
entry:
  %error = call ptr @PyErr_Occurred()
  %is_clear = icmp eq ptr %error, null
  br i1 %is_clear, label %clear, label %raised
raised:
  %exception = load ptr, ptr @PyExc_Exception
  %matches = call i32 @PyErr_ExceptionMatches(ptr %exception)
  %is_interrupt = icmp eq i32 %matches, 0
  br i1 %is_interrupt, label %interrupted, label %clear
interrupted:
  ret ptr null
clear:
  call void @PyErr_Clear()
  %function = call ptr @PyTuple_GetItem(ptr %state, i64 3)
  %bound = call ptr @PyMethod_New(ptr %function, ptr %outcome)
  %no_memory = icmp eq ptr %bound, null
  br i1 %no_memory, label %interrupted, label %call
call:
  %result = call ptr @PyObject_Vectorcall(ptr %bound, ptr %args, i64 %positional, ptr %names)
  call void @Py_DecRef(ptr %bound)
  ret ptr %result
}

; Appends an object's type to the key, and what its kind adds. False if it is a stranger, or there is no room.
define internal i1 @describe(ptr %writer, ptr %object) {
entry:
  %exported = alloca %tensor
  %room_at = getelementptr %writer, ptr %writer, i64 0, i32 2
  %room = load i64, ptr %room_at
  %left = sub i64 %room, 1
  store i64 %left, ptr %room_at
  %is_full = icmp eq i64 %room, 0
  br i1 %is_full, label %no, label %typed
typed:
  %type_at = getelementptr %object, ptr %object, i64 0, i32 1
  %type = load ptr, ptr %type_at
  %type_word = load i64, ptr %type_at
  call void @append(ptr %writer, i64 %type_word)
  %kinds_at = getelementptr %writer, ptr %writer, i64 0, i32 3
  %kinds = load ptr, ptr %kinds_at
  %listed = call ptr @PyDict_GetItemWithError(ptr %kinds, ptr %type)
  %is_stranger = icmp eq ptr %listed, null
  br i1 %is_stranger, label %no, label %sort
sort:
  %kind = call i64 @PyLong_AsSsize_t(ptr %listed)
  switch i64 %kind, label %tensor [ i64 0, label %yes  i64 1, label %value  i64 2, label %tuple  i64 3, label %array ]

value:  ; `values` has one object for all that are equal, and keeps it at its address
  %values_at = getelementptr %writer, ptr %writer, i64 0, i32 4
  %values = load ptr, ptr %values_at
  %equal = call ptr @PyDict_GetItemWithError(ptr %values, ptr %object)
  %identity = ptrtoint ptr %equal to i64
  call void @append(ptr %writer, i64 %identity)
  %is_met = icmp ne ptr %equal, null
  ret i1 %is_met

tuple:
  %count = call i64 @PyTuple_Size(ptr %object)
  call void @append(ptr %writer, i64 %count)
  br label %items
items:
  %at = phi i64 [0, %tuple], [%next, %item]
  %is_last = icmp eq i64 %at, %count
  br i1 %is_last, label %yes, label %item
item:
  %element = call ptr @PyTuple_GetItem(ptr %object, i64 %at)
  %next = add i64 %at, 1
  %fits = call i1 @describe(ptr %writer, ptr %element)
  br i1 %fits, label %items, label %no

array:
  %data_at = getelementptr %array, ptr %object, i64 0, i32 1
  %data = load i64, ptr %data_at
  %rank_at = getelementptr %array, ptr %object, i64 0, i32 2
  %rank = load i32, ptr %rank_at
  %shape_at = getelementptr %array, ptr %object, i64 0, i32 3
  %dtype_at = getelementptr %array, ptr %object, i64 0, i32 6
  %dtype = load ptr, ptr %dtype_at
  %code_at = getelementptr %dtype, ptr %dtype, i64 0, i32 2
  %code = load i64, ptr %code_at
  %itemsize_at = getelementptr %dtype, ptr %dtype, i64 0, i32 4
  %itemsize = load i64, ptr %itemsize_at
  %flags_at = getelementptr %array, ptr %object, i64 0, i32 7
  %flags = load i32, ptr %flags_at
  %writable = and i32 %flags, 1024
  call void @append(ptr %writer, i64 %code)
  %array_fits = call i1 @layout(ptr %writer, i64 %data, i32 %rank, ptr %shape_at, i64 1, i64 %itemsize, i32 %writable)
  ret i1 %array_fits

tensor:  ; its kind is the address of DLPack's dltensor_from_py_object_no_sync
  %export = inttoptr i64 %kind to ptr
  %failure = call i32 %export(ptr %object, ptr %exported)
  %has_failed = icmp ne i32 %failure, 0
  br i1 %has_failed, label %no, label %placed
placed:
  %device_at = getelementptr %tensor, ptr %exported, i64 0, i32 1
  %device = load i32, ptr %device_at
  %is_host = icmp eq i32 %device, 1
  br i1 %is_host, label %host, label %no
host:
  %base = load i64, ptr %exported
  %offset_at = getelementptr %tensor, ptr %exported, i64 0, i32 7
  %offset = load i64, ptr %offset_at
  %address = add i64 %base, %offset
  %axes_at = getelementptr %tensor, ptr %exported, i64 0, i32 3
  %axes = load i32, ptr %axes_at
  %element_at = getelementptr %tensor, ptr %exported, i64 0, i32 4
  %element_type = load i32, ptr %element_at  ; a code, the bits and the lanes
  %element_word = zext i32 %element_type to i64
  %bits_over_8 = lshr i64 %element_word, 11
  %bytes = and i64 %bits_over_8, 31
  %extents_at = getelementptr %tensor, ptr %exported, i64 0, i32 5
  call void @append(ptr %writer, i64 %element_word)
  %tensor_fits = call i1 @layout(ptr %writer, i64 %address, i32 %axes, ptr %extents_at, i64 %bytes, i64 %bytes, i32 1024)
  ret i1 %tensor_fits

yes:
  ret i1 true
no:
  ret i1 false
}

; Appends an array's layout to the key, and its facts. `vectors` has the shape and the strides, which count in `unit`
; bytes. The key gets a byte for each axis, and a word of the item size, the rank and flags.
define internal i1 @layout(ptr %writer, i64 %address, i32 %axes, ptr %vectors, i64 %unit, i64 %itemsize, i32 %flags) {
entry:
  %rank = zext i32 %axes to i64
  %has_room = icmp ule i64 %rank, 8
  br i1 %has_room, label %start, label %too_long
too_long:
  ret i1 false
start:
  %shape = load ptr, ptr %vectors
  %strides_at = getelementptr ptr, ptr %vectors, i64 1
  %strides = load ptr, ptr %strides_at
  %facts = getelementptr %writer, ptr %writer, i64 0, i32 1
  call void @append(ptr %facts, i64 %address)
  %odd = sub i64 %itemsize, 1  ; no key is kept for an item size that is not a power of two
  %zeros = call i64 @llvm.cttz.i64(i64 %itemsize, i1 false)
  %shift = and i64 %zeros, 63
  br label %axes_left

axes_left:
  %axis = phi i64 [0, %start], [%next, %one_axis]
  %classes = phi i64 [0, %start], [%more_classes, %one_axis]
  %f_step = phi i64 [%itemsize, %start], [%next_f_step, %one_axis]  ; the stride that Fortran's order would have
  %c_step = phi i64 [0, %start], [%next_c_step, %one_axis]          ; that of the last axis that counted, or 0
  %not_f = phi i1 [false, %start], [%now_not_f, %one_axis]
  %not_c = phi i1 [false, %start], [%now_not_c, %one_axis]
  %is_done = icmp eq i64 %axis, %rank
  br i1 %is_done, label %done, label %one_axis
one_axis:
  %next = add i64 %axis, 1
  %extent_at = getelementptr i64, ptr %shape, i64 %axis
  %extent = load i64, ptr %extent_at
  %stride_at = getelementptr i64, ptr %strides, i64 %axis
  %given = load i64, ptr %stride_at
  %stride = mul i64 %given, %unit
  %elements = ashr i64 %stride, %shift
  call void @append(ptr %facts, i64 %extent)
  call void @append(ptr %facts, i64 %elements)

  ; The extent up to 2, or on the last axis up to 5; the stride from -1 to 2; whether that is whole elements.
  %is_last = icmp eq i64 %next, %rank
  %most = select i1 %is_last, i64 5, i64 2
  %extent_class = call i64 @llvm.smin.i64(i64 %extent, i64 %most)
  %capped = call i64 @llvm.smin.i64(i64 %elements, i64 2)
  %clamped = call i64 @llvm.smax.i64(i64 %capped, i64 -1)
  %two_bits = and i64 %clamped, 3
  %stride_class = shl i64 %two_bits, 3
  %rest = and i64 %stride, %odd
  %is_whole = icmp eq i64 %rest, 0
  %whole_class = select i1 %is_whole, i64 0, i64 32
  %both = or i64 %extent_class, %stride_class
  %class = or i64 %both, %whole_class
  %moved = shl i64 %classes, 8
  %more_classes = or i64 %moved, %class

  %counts = icmp sgt i64 %extent, 1
  %f_differs = icmp ne i64 %stride, %f_step
  %f_breaks = and i1 %counts, %f_differs
  %now_not_f = or i1 %not_f, %f_breaks
  %next_f_step = mul i64 %f_step, %extent
  %span = mul i64 %stride, %extent
  %c_differs = icmp ne i64 %span, %c_step
  %follows = icmp ne i64 %c_step, 0  ; a stride of 0 shows in the axis' class
  %c_gap = and i1 %c_differs, %follows
  %c_breaks = and i1 %counts, %c_gap
  %now_not_c = or i1 %not_c, %c_breaks
  %next_c_step = select i1 %counts, i64 %stride, i64 %c_step
  br label %axes_left

done:
  %low_bits = and i64 %address, %odd
  %is_aligned = icmp eq i64 %low_bits, 0
  %is_null = icmp eq i64 %address, 0
  %f_flag = select i1 %not_f, i32 0, i32 16
  %c_flag = select i1 %not_c, i32 0, i32 32
  %aligned_flag = select i1 %is_aligned, i32 64, i32 0
  %null_flag = select i1 %is_null, i32 128, i32 0
  %with_rank = or i32 %flags, %axes
  %with_f = or i32 %with_rank, %f_flag
  %with_c = or i32 %with_f, %c_flag
  %with_aligned = or i32 %with_c, %aligned_flag
  %with_null = or i32 %with_aligned, %null_flag
  %low = zext i32 %with_null to i64
  %high = shl i64 %itemsize, 16
  %word = or i64 %high, %low
  call void @append(ptr %writer, i64 %word)
  call void @append(ptr %writer, i64 %classes)
  ret i1 true
}

define internal void @append(ptr %end_at, i64 %word) {
  %end = load ptr, ptr %end_at
  store i64 %word, ptr %end
  %further = getelementptr i64, ptr %end, i64 1
  store ptr %further, ptr %end_at
  ret void
}

; Takes the steps, each of which sets the next register. Returns the kernel's status, or 2^32 if a step declines.
; The operations are those of `Op` in steps.py.
define internal i64 @run(ptr %program, ptr %args, ptr %facts) {
entry:
  %overflow = alloca i32
  %steps = call ptr @PyBytes_AsString(ptr %program)
  %length = call i64 @PyBytes_Size(ptr %program)
  %count = udiv i64 %length, 24
  %registers = alloca i64, i64 %count
  br label %fetch
fetch:
  %at = phi i64 [0, %entry], [%next, %passed]
  %op_at = getelementptr %step, ptr %steps, i64 %at
  %op = load i64, ptr %op_at
  %a_at = getelementptr i64, ptr %op_at, i64 1
  %a = load i64, ptr %a_at
  %b_at = getelementptr i64, ptr %op_at, i64 2
  %b = load i64, ptr %b_at
  %register = getelementptr i64, ptr %registers, i64 %at
  switch i64 %op, label %binary [
    i64 0, label %set  i64 1, label %fact  i64 2, label %empty  i64 3, label %call
    i64 4, label %argument  i64 5, label %argument  i64 6, label %argument  i64 7, label %argument ]
fact:
  %fact_at = getelementptr i64, ptr %facts, i64 %a
  %loaded = load i64, ptr %fact_at
  br label %set
empty:
  %dict = inttoptr i64 %a to ptr
  %entries = call i64 @PyDict_Size(ptr %dict)
  %is_empty = icmp eq i64 %entries, 0
  br i1 %is_empty, label %passed, label %declined
call:
  %thunk = inttoptr i64 %a to ptr
  %kernel = inttoptr i64 %b to ptr
  %thread = call ptr @PyEval_SaveThread()
  %status = call i32 %thunk(ptr %kernel, ptr %register)
  call void @PyEval_RestoreThread(ptr %thread)
  %wide = sext i32 %status to i64
  ret i64 %wide

argument:
  %object_at = getelementptr ptr, ptr %args, i64 %a
  %object = load ptr, ptr %object_at
  switch i64 %op, label %ask [ i64 4, label %integer  i64 5, label %real  i64 6, label %truth ]
integer:
  %number = call i64 @PyLong_AsLongLongAndOverflow(ptr %object, ptr %overflow)
  %beyond = load i32, ptr %overflow
  %is_small = icmp eq i32 %beyond, 0
  br i1 %is_small, label %converted, label %declined
real:
  %double = call double @PyFloat_AsDouble(ptr %object)
  %bits = bitcast double %double to i64
  br label %converted
truth:
  %is_true = call i32 @PyObject_IsTrue(ptr %object)
  %bit = zext i32 %is_true to i64
  br label %converted
ask:
  %function = inttoptr i64 %b to ptr
  %answer = call ptr @PyObject_Vectorcall(ptr %function, ptr %object_at, i64 1, ptr null)
  call void @Py_DecRef(ptr %answer)
  br label %converted
converted:
  %word = phi i64 [%number, %integer], [%bits, %real], [%bit, %truth], [0, %ask]
  %error = call ptr @PyErr_Occurred()
  %is_fine = icmp eq ptr %error, null
  br i1 %is_fine, label %set, label %declined

binary:
  %x_at = getelementptr i64, ptr %registers, i64 %a
  %x = load i64, ptr %x_at
  %y_at = getelementptr i64, ptr %registers, i64 %b
  %y = load i64, ptr %y_at
  switch i64 %op, label %minimum [
    i64 8, label %equal  i64 9, label %at_most  i64 10, label %add  i64 11, label %multiply  i64 12, label %divide ]
equal:
  %is_equal = icmp eq i64 %x, %y
  br i1 %is_equal, label %passed, label %declined
at_most:
  %is_at_most = icmp sle i64 %x, %y
  br i1 %is_at_most, label %passed, label %declined
add:
  %sum = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %x, i64 %y)
  br label %unwrapped
multiply:
  %product = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %x, i64 %y)
  br label %unwrapped
unwrapped:
  %pair = phi { i64, i1 } [%sum, %add], [%product, %multiply]
  %exact = extractvalue { i64, i1 } %pair, 0
  %wraps = extractvalue { i64, i1 } %pair, 1
  br i1 %wraps, label %declined, label %set
divide:
  %is_natural = icmp sge i64 %x, 0
  %is_positive = icmp sgt i64 %y, 0
  %is_plain = and i1 %is_natural, %is_positive
  br i1 %is_plain, label %divided, label %declined
divided:
  %quotient = udiv i64 %x, %y
  br label %set
minimum:
  %least = call i64 @llvm.smin.i64(i64 %x, i64 %y)
  br label %set

set:
  %value = phi i64 [%a, %fetch], [%loaded, %fact], [%word, %converted], [%exact, %unwrapped], [%quotient, %divided],
                   [%least, %minimum]
  store i64 %value, ptr %register
  br label %passed
passed:
  %next = add i64 %at, 1
  br label %fetch
declined:
  ret i64 4294967296
}

@_Py_NoneStruct = external global %object
@PyBytes_Type = external global %object
@PyExc_Exception = external global ptr
@PyTuple_Type = external global %object
declare void @Py_DecRef(ptr)
declare void @Py_IncRef(ptr)
declare ptr @PyBytes_AsString(ptr)
declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare i64 @PyBytes_Size(ptr)
declare ptr @PyDict_GetItemWithError(ptr, ptr)
declare i64 @PyDict_Size(ptr)
declare void @PyErr_Clear()
declare i32 @PyErr_ExceptionMatches(ptr)
declare ptr @PyErr_Occurred()
declare void @PyEval_RestoreThread(ptr)
declare ptr @PyEval_SaveThread()
declare double @PyFloat_AsDouble(ptr)
declare i64 @PyLong_AsLongLongAndOverflow(ptr, ptr)
declare i64 @PyLong_AsSsize_t(ptr)
declare ptr @PyLong_FromLongLong(i64)
declare ptr @PyMethod_New(ptr, ptr)
declare i32 @PyObject_IsTrue(ptr)
declare ptr @PyObject_Vectorcall(ptr, ptr, i64, ptr)
declare ptr @PyTuple_GetItem(ptr, i64)
declare i64 @PyTuple_Size(ptr)
