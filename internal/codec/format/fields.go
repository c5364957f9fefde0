package format

// SchemaFields returns the names of a value's fields by the format's file, or else
// by the latest schema of its topic's subject. It returns nil if neither tells.
// For Debezium's events they are those of the row inside.
func (s Spec) SchemaFields(env *Env, debezium bool) []string {
	var described *schema
	switch {
	case s.File != nil:
		described = s.File.schema
	case !s.HasSchema() || !env.hasRegistry():
		return nil
	default:
		source, err := env.Registry.Latest(use{Spec: s}.subject())
		if err == nil {
			described, err = env.compile(source)
		}
		if err != nil {
			return nil
		}
	}
	record, _, err := described.writer(s.Message)
	switch {
	case err != nil:
		return nil
	case debezium:
		return record.PartsOf("after")
	}
	return record.Parts()
}
