package vectors

import "math"

// Vector is an embedding with one signed byte for each dimension. That is a quarter of the size of floats, and
// changes a cosine similarity by about a thousandth.
type Vector []byte

// Quantize makes a Vector of an embedding. Only its direction is kept.
func Quantize(values []float32) Vector {
	var largest float64
	for _, value := range values {
		largest = max(largest, math.Abs(float64(value)))
	}
	v := make(Vector, len(values))
	if largest > 0 {
		for i, value := range values {
			v[i] = byte(int8(math.Round(float64(value) / largest * math.MaxInt8)))
		}
	}
	return v
}

func mean(vectors []Vector) Vector {
	sum := make([]float32, len(vectors[0]))
	for _, v := range vectors {
		for i, value := range v {
			sum[i] += float32(int8(value))
		}
	}
	return Quantize(sum)
}

func dot(a, b Vector) int {
	b = b[:len(a)]
	sum := 0
	for i := range a {
		sum += int(int8(a[i])) * int(int8(b[i]))
	}
	return sum
}

// point is a vector together with its length, which every comparison needs.
type point struct {
	vector Vector
	length float64
}

func newPoint(v Vector) point { return point{v, math.Sqrt(float64(dot(v, v)))} }

func cosine(a, b point) float64 {
	product := dot(a.vector, b.vector)
	if product == 0 {
		return 0
	}
	return float64(product) / (a.length * b.length)
}

// distance is 0 for points in the same direction, and 1 for those at a right angle.
func distance(a, b point) float64 { return 1 - cosine(a, b) }
