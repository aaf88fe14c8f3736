! The Fortran 2018 interface to weir, built on <weir/c_api.h>. Compile this file with your program.
!
! An array keeps its shape, so x(i, j) is x[{i - 1, j - 1}] in C++. A call that fails sets `stat`,
! or without `stat` stops the program with weir's message.
module weir
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: compiler_version
  implicit none
  private

  public :: weir_array, weir_borrow, weir_copy_in, weir_copy_out, weir_number, weir_shape
  public :: weir_release, weir_call, weir_call_into, weir_last_error, weir_last_needed_bytes
  public :: weir_set_memory_budget, weir_memory, weir_set_num_threads

  integer, parameter, public :: weir_ok = 0, weir_shape_error = 1, weir_type_error = 2, &
    weir_index_error = 3, weir_value_error = 4, weir_device_error = 5, weir_transfer_error = 6, &
    weir_trace_error = 7, weir_file_error = 8, weir_check_error = 9, weir_cancelled = 10, &
    weir_internal_error = 11, weir_out_of_memory = 12, weir_other_error = 13

  integer(c_int), parameter :: weir_i32 = 3, weir_f32 = 9, weir_f64 = 10, weir_c64 = 11, weir_c128 = 12
  integer, parameter :: max_rank = 16

  ! The C API's weir_array*. Assignment copies only the pointer, so release just one of the copies.
  type, bind(c) :: weir_array
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! Where an array is in memory. `data` stays null if the array cannot be borrowed.
  type :: layout
    type(c_ptr) :: data = c_null_ptr
    integer(c_int) :: dtype, rank
    integer(c_int64_t) :: shape(max_rank) = 1, strides(max_rank) = 0
  end type

  ! These take up to rank 3. The pointer dummy makes the compiler require TARGET and never pass a
  ! temporary. Do not make them bind(c): for a component of an allocatable array, gfortran 12 then
  ! corrupts the caller's own array descriptor.
  interface weir_borrow
    module procedure borrow_real64, borrow_real32, borrow_complex128, borrow_complex64
  end interface

  interface weir_copy_in
    module procedure copy_in_real64, copy_in_real32, copy_in_int32
    module procedure copy_in_complex128, copy_in_complex64
  end interface

  interface weir_copy_out
    module procedure copy_out_real64, copy_out_real32, copy_out_int32
    module procedure copy_out_complex128, copy_out_complex64
  end interface

  interface weir_number
    module procedure number_real64, number_int32
  end interface

  interface
    integer(c_int) function c_borrow(data, dtype, rank, shape, strides, device, out) &
        bind(c, name="weir_borrow")
      import
      type(c_ptr), value :: data
      integer(c_int), value :: dtype, rank
      integer(c_int64_t), intent(in) :: shape(*), strides(*)
      character(kind=c_char), optional, intent(in) :: device(*)
      type(weir_array), intent(out) :: out
    end function

    integer(c_int) function c_copy_in(data, dtype, rank, shape, strides, device, out) &
        bind(c, name="weir_copy_in")
      import
      type(c_ptr), value :: data
      integer(c_int), value :: dtype, rank
      integer(c_int64_t), intent(in) :: shape(*), strides(*)
      character(kind=c_char), optional, intent(in) :: device(*)
      type(weir_array), intent(out) :: out
    end function

    integer(c_int) function c_call(name, arguments, n, results, m) bind(c, name="weir_call")
      import
      character(kind=c_char), intent(in) :: name(*)
      type(weir_array), intent(in) :: arguments(*)
      type(weir_array), intent(inout) :: results(*)
      integer(c_int), value :: n, m
    end function

    integer(c_int) function c_call_into(name, arguments, n, targets, m) bind(c, name="weir_call_into")
      import
      character(kind=c_char), intent(in) :: name(*)
      type(weir_array), intent(in) :: arguments(*), targets(*)
      integer(c_int), value :: n, m
    end function

    integer(c_int) function c_copy_out(array, data, dtype, rank, shape, strides) &
        bind(c, name="weir_copy_out")
      import
      type(c_ptr), value :: array, data
      integer(c_int), value :: dtype, rank
      integer(c_int64_t), intent(in) :: shape(*), strides(*)
    end function

    integer(c_int) function c_describe(array, dtype, rank, shape) bind(c, name="weir_describe")
      import
      type(c_ptr), value :: array
      integer(c_int), intent(out) :: dtype, rank
      type(c_ptr), intent(out) :: shape
    end function

    integer(c_int) function c_real(value, out) bind(c, name="weir_real")
      import
      real(c_double), value :: value
      type(weir_array), intent(out) :: out
    end function

    integer(c_int) function c_integer(value, out) bind(c, name="weir_integer")
      import
      integer(c_int64_t), value :: value
      type(weir_array), intent(out) :: out
    end function

    subroutine c_release(array) bind(c, name="weir_release")
      import
      type(c_ptr), value :: array
    end subroutine

    integer(c_int) function c_set_budget(device, bytes) bind(c, name="weir_set_memory_budget")
      import
      character(kind=c_char), optional, intent(in) :: device(*)
      integer(c_size_t), value :: bytes
    end function

    integer(c_int) function c_memory(device, in_use, peak, budget) bind(c, name="weir_memory")
      import
      character(kind=c_char), optional, intent(in) :: device(*)
      integer(c_size_t), optional, intent(out) :: in_use, peak, budget
    end function

    integer(c_int) function c_set_num_threads(count) bind(c, name="weir_set_num_threads")
      import
      integer(c_int), value :: count
    end function

    integer(c_size_t) function weir_last_needed_bytes() bind(c)
      import
    end function

    type(c_ptr) function c_last_error() bind(c, name="weir_last_error")
      import
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function

    type(c_ptr) function c_memcpy(to, from, bytes) bind(c, name="memcpy")
      import
      type(c_ptr), value :: to, from
      integer(c_size_t), value :: bytes
    end function
  end interface

contains

  function weir_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_last_error(), letters, [c_strlen(c_last_error())])
    allocate (character(size(letters)) :: message)
    if (size(letters) > 0) message = transfer(letters, message)
  end function

  subroutine weir_set_memory_budget(bytes, device, stat)
    integer(c_size_t), intent(in) :: bytes
    character(*), optional, intent(in) :: device
    integer, optional, intent(out) :: stat
    if (present(device)) then
      call report(c_set_budget(trim(device)//c_null_char, bytes), stat)
    else
      call report(c_set_budget(bytes=bytes), stat)
    end if
  end subroutine

  subroutine weir_memory(in_use, peak, budget, device, stat)
    integer(c_size_t), optional, intent(out) :: in_use, peak, budget
    character(*), optional, intent(in) :: device
    integer, optional, intent(out) :: stat
    if (present(device)) then
      call report(c_memory(trim(device)//c_null_char, in_use, peak, budget), stat)
    else
      call report(c_memory(in_use=in_use, peak=peak, budget=budget), stat)
    end if
  end subroutine

  subroutine weir_set_num_threads(count, stat)
    integer, intent(in) :: count
    integer, optional, intent(out) :: stat
    call report(c_set_num_threads(int(count, c_int)), stat)
  end subroutine

  subroutine weir_call(name, arguments, results, stat)
    character(*), intent(in) :: name
    type(weir_array), intent(in) :: arguments(:)
    type(weir_array), intent(out) :: results(:)
    integer, optional, intent(out) :: stat
    call report(c_call(trim(name)//c_null_char, arguments, size(arguments, kind=c_int), &
                       results, size(results, kind=c_int)), stat)
  end subroutine

  subroutine weir_call_into(name, arguments, targets, stat)
    character(*), intent(in) :: name
    type(weir_array), intent(in) :: arguments(:), targets(:)
    integer, optional, intent(out) :: stat
    call report(c_call_into(trim(name)//c_null_char, arguments, size(arguments, kind=c_int), &
                            targets, size(targets, kind=c_int)), stat)
  end subroutine

  function weir_shape(array) result(sizes)
    type(weir_array), intent(in) :: array
    integer(c_int64_t), allocatable :: sizes(:)
    integer(c_int64_t), pointer :: theirs(:)
    integer(c_int) :: dtype, axes
    type(c_ptr) :: first
    call report(c_describe(array%handle, dtype, axes, first))
    call c_f_pointer(first, theirs, [axes])
    sizes = theirs
  end function

  impure elemental subroutine weir_release(array)
    type(weir_array), intent(inout) :: array
    call c_release(array%handle)
    array%handle = c_null_ptr
  end subroutine

  subroutine number_real64(value, array, stat)
    real(c_double), intent(in) :: value
    type(weir_array), intent(out) :: array
    integer, optional, intent(out) :: stat
    call report(c_real(value, array), stat)
  end subroutine

  subroutine number_int32(value, array, stat)
    integer(c_int32_t), intent(in) :: value
    type(weir_array), intent(out) :: array
    integer, optional, intent(out) :: stat
    call report(c_integer(int(value, c_int64_t), array), stat)
  end subroutine

  subroutine report(status, stat)
    integer(c_int), intent(in) :: status
    integer, optional, intent(out) :: stat
    character(:), allocatable :: message
    if (present(stat)) then
      stat = status
    else if (status /= weir_ok) then
      message = weir_last_error()
      error stop message
    end if
  end subroutine

  subroutine borrow(l, array, stat)
    type(layout), intent(in) :: l
    type(weir_array), intent(out) :: array
    integer, optional, intent(out) :: stat
    if (.not. (present(stat) .or. c_associated(l%data) .or. any(l%shape == 0))) then
      error stop "weir_borrow: the array is null, above rank 3 or a component. See weir_copy_in."
    end if
    call report(c_borrow(l%data, l%dtype, l%rank, l%shape, l%strides, out=array), stat)
  end subroutine

  integer(c_int) function copy_in(l, array, device)
    type(layout), intent(in) :: l
    type(weir_array), intent(out) :: array
    character(*), optional, intent(in) :: device
    if (present(device)) then
      copy_in = c_copy_in(l%data, l%dtype, l%rank, l%shape, l%strides, &
                          trim(device)//c_null_char, array)
    else
      copy_in = c_copy_in(l%data, l%dtype, l%rank, l%shape, l%strides, out=array)
    end if
  end function

  integer(c_int) function copy_out(array, l)
    type(weir_array), intent(in) :: array
    type(layout), intent(in) :: l
    copy_out = c_copy_out(array%handle, l%data, l%dtype, l%rank, l%shape, l%strides)
  end function

  type(layout) function dense_layout(x, dtype) result(l)
    type(*), target, intent(in) :: x(..)
    integer(c_int), intent(in) :: dtype
    integer :: axis
    l = layout(dtype=dtype, rank=rank(x))
    l%shape(:l%rank) = shape(x, c_int64_t)
    l%strides(:l%rank) = [(product(l%shape(:axis - 1)), axis = 1, l%rank)]
    if (all(l%shape > 0)) l%data = c_loc(x)
  end function

  ! Whether x is a component of an array of derived type, such as cells%energy, or a pointer to one.
  ! gfortran 12 passes a wrong address for these, and no inquiry function reveals it. Its array
  ! descriptor does, because that still holds the size of the whole derived type.
  logical function is_component(x, element_bytes)
    type(*), intent(in) :: x(..)
    integer, intent(in) :: element_bytes
    type, bind(c) :: gfortran_descriptor
      type(c_ptr) :: base_addr
      integer(c_size_t) :: offset, elem_len
      integer(c_int32_t) :: version, rank_and_type
      integer(c_intptr_t) :: span
    end type
    abstract interface
      ! This is memcpy. Without bind(c), it receives the address of the compiler's own descriptor.
      subroutine descriptor_copier(to, from, bytes)
        import
        type(gfortran_descriptor), intent(out) :: to
        type(*), intent(in) :: from(..)
        integer(c_size_t), value :: bytes
      end subroutine
    end interface
    procedure(descriptor_copier), pointer :: copy_descriptor
    type(gfortran_descriptor) :: descriptor
    is_component = .false.
    if (rank(x) == 0 .or. index(compiler_version(), "GCC") /= 1) return
    call c_f_procpointer(c_funloc(c_memcpy), copy_descriptor)
    call copy_descriptor(descriptor, x, c_sizeof(descriptor))
    is_component = descriptor%elem_len > element_bytes .or. descriptor%span > element_bytes
  end function

  ! Sets the address and the strides. `at` holds the address of the first element, and then the
  ! address of its neighbour along each axis.
  subroutine locate(l, at)
    type(layout), intent(inout) :: l
    type(c_ptr), intent(in) :: at(:)
    integer(c_intptr_t) :: first, steps(size(at) - 1), bytes
    bytes = merge(16, merge(4, 8, l%dtype == weir_f32), l%dtype == weir_c128)
    first = transfer(at(1), first)
    steps = transfer(at(2:), steps) - first
    l%strides(:l%rank) = steps/bytes
    if (all(mod(steps, bytes) == 0)) l%data = at(1)
  end subroutine

  subroutine borrow_complex128(x, array, stat)
    complex(c_double_complex), pointer, intent(in) :: x(..)
    type(weir_array), intent(out) :: array
    integer, optional, intent(out) :: stat
    call borrow(layout_complex128(x), array, stat)
  end subroutine

  subroutine copy_in_complex128(x, array, device, stat)
    complex(c_double_complex), contiguous, target, intent(in) :: x(..)
    type(weir_array), intent(out) :: array
    character(*), optional, intent(in) :: device
    integer, optional, intent(out) :: stat
    call report(copy_in(dense_layout(x, weir_c128), array, device), stat)
  end subroutine

  subroutine copy_out_complex128(array, x, stat)
    type(weir_array), intent(in) :: array
    complex(c_double_complex), contiguous, target, intent(inout) :: x(..)
    integer, optional, intent(out) :: stat
    call report(copy_out(array, dense_layout(x, weir_c128)), stat)
  end subroutine

  type(layout) function layout_complex128(x) result(l)
    complex(c_double_complex), pointer, intent(in) :: x(..)
    integer(c_int64_t) :: i(max_rank), j(max_rank)
    l = layout(dtype=weir_c128, rank=rank(x))
    if (.not. associated(x)) return
    l%shape(:l%rank) = shape(x, c_int64_t)
    if (any(l%shape(:l%rank) == 0)) return
    if (is_component(x, 16)) return
    i(:l%rank) = lbound(x, kind=c_int64_t)
    j(:l%rank) = i(:l%rank) + min(l%shape(:l%rank) - 1, 1_c_int64_t)
    select rank (x)
    rank (0)
      l%data = c_loc(x)
    rank (1)
      call locate(l, [c_loc(x(i(1))), c_loc(x(j(1)))])
    rank (2)
      call locate(l, [c_loc(x(i(1), i(2))), c_loc(x(j(1), i(2))), c_loc(x(i(1), j(2)))])
    rank (3)
      call locate(l, [c_loc(x(i(1), i(2), i(3))), c_loc(x(j(1), i(2), i(3))), &
                      c_loc(x(i(1), j(2), i(3))), c_loc(x(i(1), i(2), j(3)))])
    end select
  end function

  subroutine borrow_complex64(x, array, stat)
    complex(c_float_complex), pointer, intent(in) :: x(..)
    type(weir_array), intent(out) :: array
    integer, optional, intent(out) :: stat
    call borrow(layout_complex64(x), array, stat)
  end subroutine

  subroutine copy_in_complex64(x, array, device, stat)
    complex(c_float_complex), contiguous, target, intent(in) :: x(..)
    type(weir_array), intent(out) :: array
    character(*), optional, intent(in) :: device
    integer, optional, intent(out) :: stat
    call report(copy_in(dense_layout(x, weir_c64), array, device), stat)
  end subroutine

  subroutine copy_out_complex64(array, x, stat)
    type(weir_array), intent(in) :: array
    complex(c_float_complex), contiguous, target, intent(inout) :: x(..)
    integer, optional, intent(out) :: stat
    call report(copy_out(array, dense_layout(x, weir_c64)), stat)
  end subroutine

  type(layout) function layout_complex64(x) result(l)
    complex(c_float_complex), pointer, intent(in) :: x(..)
    integer(c_int64_t) :: i(max_rank), j(max_rank)
    l = layout(dtype=weir_c64, rank=rank(x))
    if (.not. associated(x)) return
    l%shape(:l%rank) = shape(x, c_int64_t)
    if (any(l%shape(:l%rank) == 0)) return
    if (is_component(x, 8)) return
    i(:l%rank) = lbound(x, kind=c_int64_t)
    j(:l%rank) = i(:l%rank) + min(l%shape(:l%rank) - 1, 1_c_int64_t)
    select rank (x)
    rank (0)
      l%data = c_loc(x)
    rank (1)
      call locate(l, [c_loc(x(i(1))), c_loc(x(j(1)))])
    rank (2)
      call locate(l, [c_loc(x(i(1), i(2))), c_loc(x(j(1), i(2))), c_loc(x(i(1), j(2)))])
    rank (3)
      call locate(l, [c_loc(x(i(1), i(2), i(3))), c_loc(x(j(1), i(2), i(3))), &
                      c_loc(x(i(1), j(2), i(3))), c_loc(x(i(1), i(2), j(3)))])
    end select
  end function

  subroutine borrow_real64(x, array, stat)
    real(c_double), pointer, intent(in) :: x(..)
    type(weir_array), intent(out) :: array
    integer, optional, intent(out) :: stat
    call borrow(layout_real64(x), array, stat)
  end subroutine

  subroutine copy_in_real64(x, array, device, stat)
    real(c_double), contiguous, target, intent(in) :: x(..)
    type(weir_array), intent(out) :: array
    character(*), optional, intent(in) :: device
    integer, optional, intent(out) :: stat
    call report(copy_in(dense_layout(x, weir_f64), array, device), stat)
  end subroutine

  subroutine copy_out_real64(array, x, stat)
    type(weir_array), intent(in) :: array
    real(c_double), contiguous, target, intent(inout) :: x(..)
    integer, optional, intent(out) :: stat
    call report(copy_out(array, dense_layout(x, weir_f64)), stat)
  end subroutine

  type(layout) function layout_real64(x) result(l)
    real(c_double), pointer, intent(in) :: x(..)
    integer(c_int64_t) :: i(max_rank), j(max_rank)
    l = layout(dtype=weir_f64, rank=rank(x))
    if (.not. associated(x)) return
    l%shape(:l%rank) = shape(x, c_int64_t)
    if (any(l%shape(:l%rank) == 0)) return
    if (is_component(x, 8)) return
    i(:l%rank) = lbound(x, kind=c_int64_t)
    j(:l%rank) = i(:l%rank) + min(l%shape(:l%rank) - 1, 1_c_int64_t)
    select rank (x)
    rank (0)
      l%data = c_loc(x)
    rank (1)
      call locate(l, [c_loc(x(i(1))), c_loc(x(j(1)))])
    rank (2)
      call locate(l, [c_loc(x(i(1), i(2))), c_loc(x(j(1), i(2))), c_loc(x(i(1), j(2)))])
    rank (3)
      call locate(l, [c_loc(x(i(1), i(2), i(3))), c_loc(x(j(1), i(2), i(3))), &
                      c_loc(x(i(1), j(2), i(3))), c_loc(x(i(1), i(2), j(3)))])
    end select
  end function

  subroutine borrow_real32(x, array, stat)
    real(c_float), pointer, intent(in) :: x(..)
    type(weir_array), intent(out) :: array
    integer, optional, intent(out) :: stat
    call borrow(layout_real32(x), array, stat)
  end subroutine

  subroutine copy_in_real32(x, array, device, stat)
    real(c_float), contiguous, target, intent(in) :: x(..)
    type(weir_array), intent(out) :: array
    character(*), optional, intent(in) :: device
    integer, optional, intent(out) :: stat
    call report(copy_in(dense_layout(x, weir_f32), array, device), stat)
  end subroutine

  subroutine copy_out_real32(array, x, stat)
    type(weir_array), intent(in) :: array
    real(c_float), contiguous, target, intent(inout) :: x(..)
    integer, optional, intent(out) :: stat
    call report(copy_out(array, dense_layout(x, weir_f32)), stat)
  end subroutine

  type(layout) function layout_real32(x) result(l)
    real(c_float), pointer, intent(in) :: x(..)
    integer(c_int64_t) :: i(max_rank), j(max_rank)
    l = layout(dtype=weir_f32, rank=rank(x))
    if (.not. associated(x)) return
    l%shape(:l%rank) = shape(x, c_int64_t)
    if (any(l%shape(:l%rank) == 0)) return
    if (is_component(x, 4)) return
    i(:l%rank) = lbound(x, kind=c_int64_t)
    j(:l%rank) = i(:l%rank) + min(l%shape(:l%rank) - 1, 1_c_int64_t)
    select rank (x)
    rank (0)
      l%data = c_loc(x)
    rank (1)
      call locate(l, [c_loc(x(i(1))), c_loc(x(j(1)))])
    rank (2)
      call locate(l, [c_loc(x(i(1), i(2))), c_loc(x(j(1), i(2))), c_loc(x(i(1), j(2)))])
    rank (3)
      call locate(l, [c_loc(x(i(1), i(2), i(3))), c_loc(x(j(1), i(2), i(3))), &
                      c_loc(x(i(1), j(2), i(3))), c_loc(x(i(1), i(2), j(3)))])
    end select
  end function

  subroutine copy_in_int32(x, array, device, stat)
    integer(c_int32_t), contiguous, target, intent(in) :: x(..)
    type(weir_array), intent(out) :: array
    character(*), optional, intent(in) :: device
    integer, optional, intent(out) :: stat
    call report(copy_in(dense_layout(x, weir_i32), array, device), stat)
  end subroutine

  subroutine copy_out_int32(array, x, stat)
    type(weir_array), intent(in) :: array
    integer(c_int32_t), contiguous, target, intent(inout) :: x(..)
    integer, optional, intent(out) :: stat
    call report(copy_out(array, dense_layout(x, weir_i32)), stat)
  end subroutine

end module
