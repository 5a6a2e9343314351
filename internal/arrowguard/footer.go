package arrowguard

// FooterMetadata returns the metadata of the schema in an Arrow file's footer.
func FooterMetadata(footer []byte) (map[string]string, error) {
	meta := metadata{data: footer}
	pairs := meta.objectAt(0).object(1).keyValues(2)
	if meta.bad {
		return nil, errMetadata
	}
	return pairs, nil
}
