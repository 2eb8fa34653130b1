-- A tenant's principals and conversations are stored with the tenant before them, as `core/tenants.py` says.

local function tenant_of(name) return name and name:match('^([^~]*)~') end

-- Who takes turns with whom. A principal of no tenant stands alone.
local function party_of(principal) return principal:match('^[^~]*~') or principal end
