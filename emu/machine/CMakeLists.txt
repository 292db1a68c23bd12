# The environments see the engine and the recorders only through Machine, so those libraries are private.
emucov_component(machine USES support loader targets profile core LIBRARIES emucov-engine emucov-record)
