; What is inlined into rewritten kernels. runtime/abi.h defines the state that it reads.
; A pointer into LDS or private memory is a 32-bit offset, and all ones if it is null.

%State = type { [10 x i32], [7 x i64] }
@wavesim_state = external thread_local(initialexec) global %State

declare void @wavesim_check(i64, i64, i32, i32) cold
declare void @wavesim_meet(i32)
declare void @wavesim_check_lds(i64, i64, i32, i32) cold
declare void @wavesim_unwritten(i32, i32) cold noreturn
declare void @wavesim_outside_variable(i64, i64, i32, i32, i32) cold noreturn
declare void @wavesim_outside_array(i64, i64, i64, i32) cold noreturn

; No field changes while one work-item runs, as far as that work-item can see.
define linkonce_odr i32 @sim.word(i32 %index) alwaysinline {
  %at = getelementptr %State, ptr @wavesim_state, i32 0, i32 0, i32 %index
  %value = load i32, ptr %at, !invariant.load !{}
  ret i32 %value
}

define linkonce_odr i64 @sim.long(i32 %index) alwaysinline {
  %at = getelementptr %State, ptr @wavesim_state, i32 0, i32 1, i32 %index
  %value = load i64, ptr %at, !invariant.load !{}
  ret i64 %value
}

define linkonce_odr ptr @sim.global(i64 %address, i64 %size, i32 %how, i32 %site) alwaysinline {
  %arena = call i64 @sim.long(i32 4)
  %table.address = call i64 @sim.long(i32 5)
  %table = inttoptr i64 %table.address to ptr
  %offset = sub i64 %address, %arena
  %page = lshr i64 %offset, 12
  %row = call i64 @llvm.umin.i64(i64 %page, i64 67108864)
  %entry = getelementptr i16, ptr %table, i64 %row
  %valid.short = load i16, ptr %entry
  %valid = zext i16 %valid.short to i64
  %start = and i64 %address, 4095
  %end = call i64 @llvm.uadd.sat.i64(i64 %start, i64 %size)
  %fits = icmp ule i64 %end, %valid
  br i1 %fits, label %done, label %ask
ask:
  call void @wavesim_check(i64 %address, i64 %size, i32 %how, i32 %site)
  br label %done
done:
  %pointer = inttoptr i64 %address to ptr
  ret ptr %pointer
}

define linkonce_odr ptr @sim.lds(i32 %offset, i64 %size, i32 %how, i32 %site) alwaysinline {
  %bytes = call i32 @sim.word(i32 7)
  %limit = zext i32 %bytes to i64
  %start = zext i32 %offset to i64
  %end = call i64 @llvm.uadd.sat.i64(i64 %start, i64 %size)
  %fits = icmp ule i64 %end, %limit
  br i1 %fits, label %done, label %ask
ask:
  %signed = sext i32 %offset to i64
  call void @wavesim_check_lds(i64 %signed, i64 %size, i32 %how, i32 %site)
  br label %done
done:
  %base = call i64 @sim.long(i32 0)
  %address = add i64 %base, %start
  %pointer = inttoptr i64 %address to ptr
  ret ptr %pointer
}

define linkonce_odr void @sim.written(i1 %is.unwritten, i32 %use, i32 %site) alwaysinline {
  br i1 %is.unwritten, label %fault, label %done
fault:
  call void @wavesim_unwritten(i32 %use, i32 %site)
  unreachable
done:
  ret void
}

define linkonce_odr ptr @sim.private(i32 %offset) alwaysinline {
  %base = call i64 @sim.long(i32 1)
  %wide = zext i32 %offset to i64
  %address = add i64 %base, %wide
  %pointer = inttoptr i64 %address to ptr
  ret ptr %pointer
}

define linkonce_odr void @sim.within_variable(
    i64 %offset, i64 %size, i64 %limit, i32 %how, i32 %number, i32 %site) alwaysinline {
  %end = call i64 @llvm.uadd.sat.i64(i64 %offset, i64 %size)
  %fits = icmp ule i64 %end, %limit
  br i1 %fits, label %done, label %fault
fault:
  call void @wavesim_outside_variable(i64 %offset, i64 %size, i32 %how, i32 %number, i32 %site)
  unreachable
done:
  ret void
}

define linkonce_odr void @sim.within_array(
    i64 %offset, i64 %size, i64 %limit, i32 %site) alwaysinline {
  %end = call i64 @llvm.uadd.sat.i64(i64 %offset, i64 %size)
  %fits = icmp ule i64 %end, %limit
  br i1 %fits, label %done, label %fault
fault:
  call void @wavesim_outside_array(i64 %offset, i64 %size, i64 %limit, i32 %site)
  unreachable
done:
  ret void
}

; `%field` is the base of the space: 0 for LDS and 1 for private memory.
define linkonce_odr i64 @sim.to_generic(i32 %offset, i32 %field) alwaysinline {
  %base = call i64 @sim.long(i32 %field)
  %wide = sext i32 %offset to i64
  %address = add i64 %base, %wide
  %is.null = icmp eq i32 %offset, -1
  %result = select i1 %is.null, i64 0, i64 %address
  ret i64 %result
}

define linkonce_odr i32 @sim.from_generic(i64 %address, i32 %field) alwaysinline {
  %base = call i64 @sim.long(i32 %field)
  %wide = sub i64 %address, %base
  %offset = trunc i64 %wide to i32
  %is.null = icmp eq i64 %address, 0
  %result = select i1 %is.null, i32 -1, i32 %offset
  ret i32 %result
}

define linkonce_odr i1 @sim.is_shared(i64 %address) alwaysinline {
  %base = call i64 @sim.long(i32 0)
  %offset = sub i64 %address, %base
  %shifted = add i64 %offset, 1048576
  %result = icmp ult i64 %shifted, 2097152
  ret i1 %result
}

define linkonce_odr i1 @sim.is_private(i64 %address) alwaysinline {
  %base = call i64 @sim.long(i32 1)
  %size = call i64 @sim.long(i32 6)
  %offset = sub i64 %address, %base
  %result = icmp ult i64 %offset, %size
  ret i1 %result
}

; At a loop's head. The site is 0 for a lane that comes from outside the loop.
define linkonce_odr void @sim.end_iteration(i32 %site) alwaysinline {
  %is.first = icmp eq i32 %site, 0
  br i1 %is.first, label %done, label %wait
wait:
  call void @wavesim_meet(i32 %site)
  br label %done
done:
  ret void
}
