! The Fortran module, against the functions of exports.cc.
program module_test
  use, intrinsic :: iso_c_binding
  use weir
  implicit none

  interface
    subroutine export_for_tests() bind(c)
    end subroutine
  end interface

  type :: cell
    real(c_double) :: density, energy
  end type

  real(c_double), target :: field(-1:6, 0:4, 3), expected(-1:6, 0:4, 3), number
  real(c_float), allocatable, target :: single(:, :)
  integer(c_int32_t) :: counts(5)
  real(c_double), pointer :: nowhere(:) => null()
  real(c_double) :: wide(4, 3)
  real(c_double), target :: deep(2, 1, 3, 2)
  complex(c_double_complex), target :: waves(3, 2)
  complex(c_float_complex) :: narrow_waves(3, 2)
  type(cell), target :: cells(4)
  type(weir_array) :: x, two, results(1)
  integer(c_size_t) :: bytes
  integer :: i, stat

  call export_for_tests()
  call weir_set_num_threads(1)
  call weir_number(2, two)

  field = reshape([(i, i = 1, size(field))], shape(field))
  expected = field
  call weir_borrow(field, x)
  call double_and_release(x)
  call weir_borrow(field(5:0:-2, 1:3, :), x)
  call expect(all(weir_shape(x) == [3, 3, 3]), "the shape of a section")
  call double_and_release(x)
  call weir_borrow(field(2, :, 2:2), x)
  call double_and_release(x)
  call weir_borrow(field(3:2, 1, 1), x)
  call double_and_release(x)
  expected = 2*expected
  expected(5:0:-2, 1:3, :) = 2*expected(5:0:-2, 1:3, :)
  expected(2, :, 2) = 2*expected(2, :, 2)
  call expect(all(nint(field) == nint(expected)), "sections are written in place")

  waves = (1, -2)
  call weir_borrow(waves(::2, :), x)
  call double_and_release(x)
  call weir_copy_in(waves, x)
  call weir_copy_out(x, narrow_waves)
  call weir_release(x)
  call expect(all(nint(aimag(narrow_waves(:, 2))) == [-4, -2, -4]), "complex sections")

  call check_components()
  call check_single_elements()
  cells%energy = [5, 6, 7, 8]
  call weir_copy_in(cells%energy, x)
  call weir_copy_out(x, cells%density)
  call weir_release(x)
  call expect(all(nint([cells%density, cells%energy]) == [5, 6, 7, 8, 5, 6, 7, 8]), &
              "components are copied")

  number = 4
  counts = [1, 2, 3, 4, 5]
  call weir_borrow(number, x)
  call double_and_release(x)
  call weir_copy_in(counts(::2), x)
  call weir_copy_out(x, counts(5:1:-2))
  call weir_release(x)
  call expect(nint(number) == 8 .and. all(counts == [5, 2, 3, 4, 1]), "scalars and integers")

  allocate (single(0:1, 5:7))
  single = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  call weir_borrow(single, x)
  call weir_call("scale", [x, two], results)
  wide = 0
  call weir_copy_out(results(1), wide(::2, :))
  call expect(all(nint(wide(::2, :)) == nint(2*single)), "a result is copied to a section")
  call weir_copy_out(results(1), wide, stat)
  call expect(stat == weir_shape_error, "a wrong shape is refused")
  call weir_release(results)
  call weir_release(x)

  call weir_copy_in(reshape([(real(i, c_double), i = 1, 12)], shape(deep)), x, "cpu:1")
  call weir_copy_out(x, deep)
  call expect(nint(deep(2, 1, 3, 1)) == 6, "a copy keeps its order")
  call weir_memory(in_use=bytes, device="cpu:1")
  call expect(bytes > 0, "a copy is counted")
  call weir_set_memory_budget(bytes, "cpu:1")
  call weir_call("scale", [x, two], results, stat)
  call expect(stat == weir_out_of_memory, "the budget holds")
  call expect(weir_last_needed_bytes() > bytes, "a refusal says what it needs")
  call weir_call("absent", [x], results, stat)
  call expect(index(weir_last_error(), '"absent"') > 0, "the message names the function")
  call weir_release(x)
  call weir_borrow(deep, x, stat)
  call expect(stat == weir_value_error, "rank 4 is not borrowed")
  call weir_borrow(nowhere, x, stat)
  call expect(stat == weir_value_error, "a null pointer is refused")
  call weir_release(two)

contains

  ! gfortran passes a wrong address for a component, so it must be refused whatever its size.
  subroutine check_components()
    type :: particle
      real(c_float) :: mass, charge
      type(cell) :: home
    end type
    type(cell), target :: one(1), grid(2, 2, 2)
    type(particle), allocatable, target :: swarm(:)
    real(c_double), pointer :: energies(:)

    cells = [(cell(i, -i), i = 1, 4)]
    one = cell(1, 3)
    grid = cell(1, 3)
    allocate (swarm(1), source=particle(1, 2, cell(3, 4)))
    energies => cells%energy

    call weir_borrow(cells%energy, x, stat)
    call expect_refused_or([-1, -2, -3, -4], "a component")
    call weir_borrow(one%energy, x, stat)
    call expect_refused_or([3], "a component of one element")
    call weir_borrow(cells(2:2)%energy, x, stat)
    call expect_refused_or([-2], "a component of a section of one element")
    call weir_borrow(energies(3:3), x, stat)
    call expect_refused_or([-3], "a section of a pointer to a component")
    call weir_borrow(swarm%charge, x, stat)
    call expect_refused_or([2], "a real32 component of an allocatable array")
    call weir_borrow(swarm%home%energy, x, stat)
    call expect_refused_or([4], "a nested component")
    call expect(nint(swarm(1)%mass) == 1, "the caller's array is intact")
    call weir_borrow(grid%energy, x, stat)
    if (stat == weir_ok) then
      call double_and_release(x)
      call expect(all(nint(grid%energy) == 6), "a component of rank 3 is refused or right")
    end if

    call weir_borrow(one(1)%energy, x)
    call double_and_release(x)
    call expect(all(nint([one%density, one%energy]) == [1, 6]), "a scalar component is borrowed")
    call weir_copy_in(one%energy, x)
    call weir_copy_out(x, swarm%home%energy)
    call weir_release(x)
    call expect(all(nint([swarm%home%density, swarm%home%energy]) == [3, 6]), &
                "a component of one element is copied")
  end subroutine

  subroutine expect_refused_or(values, what)
    integer, intent(in) :: values(:)
    character(*), intent(in) :: what
    real(c_double) :: found(size(values))
    if (stat == weir_value_error) return
    call weir_copy_out(x, found)
    call weir_release(x)
    call expect(all(nint(found) == values), what//" is refused or right")
  end subroutine

  ! Ordinary arrays of one element are not mistaken for components.
  subroutine check_single_elements()
    type :: holder
      real(c_double) :: other, fixed(1)
      real(c_double), allocatable :: grown(:)
    end type
    type(holder), target :: h
    real(c_double), pointer :: p(:)
    h%fixed = 1
    allocate (h%grown(2), source=1.0_c_double)
    call weir_borrow(h%fixed, x)
    call double_and_release(x)
    call weir_borrow(h%grown(2:2), x)
    call double_and_release(x)
    call c_f_pointer(c_loc(h%fixed), p, [1])
    call weir_borrow(p, x)
    call double_and_release(x)
    call borrow_dummy(h%fixed)
    call expect(all(nint([h%fixed, h%grown]) == [8, 1, 2]), "arrays of one element are borrowed")
  end subroutine

  subroutine borrow_dummy(part)
    real(c_double), target, intent(in) :: part(:)
    call weir_borrow(part, x)
    call double_and_release(x)
  end subroutine

  subroutine double_and_release(array)
    type(weir_array), intent(inout) :: array
    call weir_call_into("scale", [array, two], [array])
    call weir_release(array)
  end subroutine

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

end program
