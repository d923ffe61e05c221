"""Keep the arrays that a kernel makes on free lists, so that a node costs no allocation.

These take the place of three functions of numba's runtime. A kernel holds the GIL, so no count is atomic. A block
starts as numba's record does: a count, a destructor, which is 1 for ours, a word that holds our size class, the data.
"""

POOL = """
@free_blocks = internal global [64 x i64] zeroinitializer

declare i64 @llvm.ctlz.i64(i64, i1)
declare i8* @aligned_alloc(i64, i64)
declare void @NRT_MemInfo_call_dtor(i8*)

define internal i64* @word(i8* %block, i64 %index) alwaysinline {
  %words = bitcast i8* %block to i64*
  %word = getelementptr i64, i64* %words, i64 %index
  ret i64* %word
}

define internal i8* @new_block(i64 %class) noinline {
  %bytes = shl i64 1, %class
  %block = call i8* @aligned_alloc(i64 64, i64 %bytes)
  %failed = icmp eq i8* %block, null
  br i1 %failed, label %done, label %fill
fill:
  %destructor = call i64* @word(i8* %block, i64 1)
  %kept_class = call i64* @word(i8* %block, i64 2)
  %data = call i64* @word(i8* %block, i64 3)
  %count = call i64* @word(i8* %block, i64 0)
  %address = ptrtoint i8* %block to i64
  %past_head = add i64 %address, 64
  store i64 1, i64* %count
  store i64 1, i64* %destructor
  store i64 %class, i64* %kept_class
  store i64 %past_head, i64* %data
  br label %done
done:
  ret i8* %block
}

define i8* @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) {
  %last = add i64 %size, 63
  %zeros = call i64 @llvm.ctlz.i64(i64 %last, i1 0)
  %bits = sub i64 64, %zeros
  %class = and i64 %bits, 63
  %list = getelementptr [64 x i64], [64 x i64]* @free_blocks, i64 0, i64 %class
  %first = load i64, i64* %list
  %is_empty = icmp eq i64 %first, 0
  br i1 %is_empty, label %make, label %reuse
make:
  %made = call i8* @new_block(i64 %bits)
  ret i8* %made
reuse:
  %block = inttoptr i64 %first to i8*
  %count = call i64* @word(i8* %block, i64 0)
  %next = load i64, i64* %count
  store i64 %next, i64* %list
  store i64 1, i64* %count
  ret i8* %block
}

define void @NRT_incref(i8* %block) {
  %is_view = icmp eq i8* %block, null
  br i1 %is_view, label %done, label %add
add:
  %count = call i64* @word(i8* %block, i64 0)
  %old = load i64, i64* %count
  %new = add i64 %old, 1
  store i64 %new, i64* %count
  br label %done
done:
  ret void
}

define void @NRT_decref(i8* %block) {
  %is_view = icmp eq i8* %block, null
  br i1 %is_view, label %done, label %take
take:
  %count = call i64* @word(i8* %block, i64 0)
  %old = load i64, i64* %count
  %new = sub i64 %old, 1
  store i64 %new, i64* %count
  %is_last = icmp eq i64 %new, 0
  br i1 %is_last, label %release, label %done
release:
  %destructor_at = call i64* @word(i8* %block, i64 1)
  %destructor = load i64, i64* %destructor_at
  %is_ours = icmp eq i64 %destructor, 1
  br i1 %is_ours, label %keep, label %destroy
keep:
  %class_at = call i64* @word(i8* %block, i64 2)
  %class = load i64, i64* %class_at
  %list = getelementptr [64 x i64], [64 x i64]* @free_blocks, i64 0, i64 %class
  %next = load i64, i64* %list
  %address = ptrtoint i8* %block to i64
  store i64 %next, i64* %count
  store i64 %address, i64* %list
  br label %done
destroy:
  call void @NRT_MemInfo_call_dtor(i8* %block)
  br label %done
done:
  ret void
}
"""
DESTRUCTOR = "NRT_MemInfo_call_dtor"
#: For code that makes nothing but arrays, which can then run without numba.
NO_DESTRUCTOR = f"define void @{DESTRUCTOR}(i8* %block) {{\n  ret void\n}}"
