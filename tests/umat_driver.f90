! Runs random paths through UMAT from two threads, as Abaqus would with large rotations.
program driver
  implicit none
  integer, parameter :: nstatv = 200
  integer :: points, steps, point, step
  real(8), allocatable :: first(:,:), strain(:,:,:), turn(:,:,:,:), stresses(:,:,:), slopes(:,:,:,:)
  open(10, file='paths.bin', access='stream')
  read(10) points, steps
  allocate(first(7, points), strain(6, steps, points), turn(3, 3, steps, points))
  allocate(stresses(6, steps, points), slopes(6, 6, steps, points))
  read(10) first, strain, turn
  !$omp parallel do num_threads(2) private(step)
  do point = 1, points
    block
      real(8) :: stress(6), statev(nstatv), spare(9), pnewdt, s(3, 3)
      character(80) :: name
      stress = first(1:6, point)
      statev = 0
      do step = 1, steps
        s = reshape(stress([1, 4, 5, 4, 2, 6, 5, 6, 3]), [3, 3])
        s = matmul(turn(:, :, step, point), matmul(s, transpose(turn(:, :, step, point))))
        stress = [s(1, 1), s(2, 2), s(3, 3), s(1, 2), s(1, 3), s(2, 3)]
        pnewdt = 1d36
        call umat(stress, statev, slopes(:, :, step, point), spare, spare, spare, spare, spare, &
          spare, spare, spare, strain(:, step, point), spare, spare, spare, spare, spare, spare, &
          name, 3, 3, 6, nstatv, first(7:7, point), 1, spare, turn(:, :, step, point), pnewdt, &
          spare, spare, spare, point, 1, 1, 1, 1, step)
        if (pnewdt < 1) error stop 'cut back'
        stresses(:, step, point) = stress
      end do
    end block
  end do
  open(11, file='results.bin', access='stream')
  write(11) stresses, slopes
  deallocate(first, strain, turn, stresses, slopes)
end program
