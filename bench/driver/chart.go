package main

import (
	"fmt"
	"math"
	"slices"
)

// drawChart draws each ratio as a bar from 1 on a logarithmic axis, with a tick at its target.
func drawChart(rows []row) []byte {
	const width, left, right, top, step = 760, 160, 700, 44, 28
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.Ratio == 0 || r.Target == 0 })
	low, high := -1.0, 1.0 // powers of two
	for _, r := range rows {
		low = min(low, math.Floor(math.Log2(min(float64(r.Ratio), r.Target))))
		high = max(high, math.Ceil(math.Log2(max(float64(r.Ratio), r.Target))))
	}
	x := func(ratio float64) float64 { return left + (math.Log2(ratio)-low)/(high-low)*(right-left) }
	bottom := top + step*len(rows)

	var svg []byte
	add := func(format string, args ...any) { svg = fmt.Appendf(svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#1f2328">`, width, bottom+30)
	add(`<rect width="100%%" height="100%%" fill="white"/>`)
	add(`<text x="16" y="24" font-weight="bold">How many times better edge is than its peer. A black tick marks the target.</text>`)
	for power := low; power <= high; power++ {
		at := x(math.Exp2(power))
		add(`<path d="M%.1f %dV%d" stroke="#d0d7de"/>`, at, top, bottom)
		add(`<text x="%.1f" y="%d" text-anchor="middle">%g×</text>`, at, bottom+18, math.Exp2(power))
	}
	for i, r := range rows {
		y, colour := top+step*i, "#2f7ed8"
		if r.missed() {
			colour = "#e08a1e"
		}
		add(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-12, y+18, r.Name)
		add(`<path d="M%.1f %dH%.1f" stroke="%s" stroke-width="16"/>`, x(1), y+14, x(float64(r.Ratio)), colour)
		add(`<path d="M%.1f %dv22" stroke="black" stroke-width="2"/>`, x(r.Target), y+3)
		add(`<text x="%d" y="%d">%s×</text>`, right+10, y+18, figure(float64(r.Ratio)))
	}
	add(`</svg>`)
	return svg
}
