package shapes

func (s *Set[K]) f(k K, c chan int) interface{} {
	if v, ok := s.m[k]; ok && v > 2 || len(s.m) == 0 {
		defer func() { delete(s.m, k) }()
	}
	switch x := <-c; x {
	case 1, 2:
		fallthrough
	default:
		for i := range s.m {
			goto done
		}
	}
done:
	return struct{}{}
}
