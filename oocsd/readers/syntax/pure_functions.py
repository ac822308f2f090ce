"""The functions that `--target` and `--where` may call.

Stores and saved results hold such expressions, and may come from anyone. So this lists what is known to
depend on its arguments alone. DuckDB's own marks would not do: they call functions consistent that read files.
"""

_OPERATORS = "+ - * / // % ** ^ & | ~ << >> || @ ^@ ~~ !~~ ~~* !~~* ~~~ && @> <@ -> ->>"

_LOGIC = "if ifnull nullif coalesce greatest least typeof hash md5 md5_number md5_number_lower sha1 sha256"

_NUMBERS = """
    abs acos acosh add asin asinh atan atan2 atanh bit_count cbrt ceil ceiling cos cosh cot degrees divide even
    exp fdiv floor fmod gamma gcd isfinite isinf isnan lcm lgamma ln log log10 log2 mod multiply nextafter pi pow
    power radians round round_even roundbankers sign signbit sin sinh sqrt subtract tan tanh trunc xor
"""

_TEXT = """
    ascii bit_length char_length character_length chr concat concat_ws contains damerau_levenshtein editdist3
    ends_with format hamming hex ilike_escape instr jaccard jaro_similarity jaro_winkler_similarity lcase left
    left_grapheme len length length_grapheme levenshtein like_escape lower lpad ltrim mismatches nfc_normalize
    not_ilike_escape not_like_escape octet_length ord parse_dirname parse_filename position prefix printf
    regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_matches regexp_replace
    regexp_split_to_array repeat replace reverse right right_grapheme rpad rtrim split split_part starts_with
    str_split str_split_regex string_split string_split_regex string_to_array strip_accents strlen strpos substr
    substring suffix translate trim ucase unicode upper url_decode url_encode
"""

_TIME = """
    age century date date_add date_diff date_part date_sub date_trunc datediff datepart datesub datetrunc day
    dayname dayofmonth dayofweek dayofyear days_in_month decade epoch epoch_ms epoch_ns epoch_us era hour isodow
    isoyear julian last_day make_date make_time make_timestamp make_timestamp_ms make_timestamp_ns microsecond
    millennium millisecond minute month monthname nanosecond quarter second strftime strptime time_bucket timezone
    to_centuries to_days to_decades to_hours to_microseconds to_millennia to_milliseconds to_minutes to_months
    to_quarters to_seconds to_timestamp to_weeks to_years try_strptime week weekday weekofyear year yearweek
"""

_NESTED = """
    array_contains array_extract array_has array_has_all array_has_any array_length array_position array_slice
    array_to_string array_value cardinality element_at flatten json_array_length json_contains json_exists
    json_extract json_extract_path json_extract_path_text json_extract_string json_keys json_type json_valid
    json_value list_avg list_concat list_contains list_count list_distinct list_element list_extract list_first
    list_has list_has_all list_has_any list_indexof list_intersect list_last list_max list_median list_min
    list_position list_slice list_sort list_sum list_unique list_value map_contains map_extract map_extract_value
    map_keys map_values row struct_extract struct_pack
"""

PURE_FUNCTIONS = frozenset(" ".join([_OPERATORS, _LOGIC, _NUMBERS, _TEXT, _TIME, _NESTED]).split())

# With fewer arguments, these look at the clock or at the session's time zone.
LEAST_ARGUMENTS = {"age": 2, "timezone": 2}
