package api

// Routes returns the method and path of every route, and how many the router has beside those.
func (s *Server) Routes() (routes [][2]string, unlisted int) {
	unlisted = len(s.echo.Routes())
	for _, r := range s.routes {
		for _, method := range r.methods() {
			routes = append(routes, [2]string{method, r.path})
		}
	}
	return routes, unlisted - len(routes)
}
